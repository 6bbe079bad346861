let skewMs = 0;

/** Ages are by the database's clock, whatever the browser's says. */
export function setServerTime(time: number): void {
  skewMs = time - Date.now();
}

export const now = () => Date.now() + skewMs;

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (value: number) => whole.format(Math.round(value));
export const shortCount = (value: number) =>
  compact.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));
export const percent = (share: number) => `${Math.round(share * 100)}%`;
export const capitalize = (text: string) => text.replace(/^./, (first) => first.toUpperCase());

export function plural(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

function inUnits(value: number, units: [name: string, size: number][]): string {
  const [name, size] = units.findLast(([, size]) => value >= size) ?? (units[0] as [string, number]);
  const amount = value / size;
  return `${amount < 10 ? Number(amount.toFixed(1)) : count(amount)}\u00a0${name}`;
}

export function bytes(value: number): string {
  return inUnits(
    value,
    ['B', 'KiB', 'MiB', 'GiB', 'TiB'].map((name, power) => [name, 1024 ** power]),
  );
}

const timeUnits = Object.entries({ ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 });

export const duration = (ms: number) => inUnits(Math.max(0, ms), timeUnits);

export function relative(time: number): string {
  const ms = Math.trunc((time - now()) / 1000) * 1000;
  if (ms === 0) return 'just now';
  return ms > 0 ? `in ${duration(ms)}` : `${duration(-ms)} ago`;
}

function timeFormat(options: Intl.DateTimeFormatOptions): (time: number) => string {
  return new Intl.DateTimeFormat(undefined, { hourCycle: 'h23', ...options }).format;
}

export const fullTime = timeFormat({ dateStyle: 'medium', timeStyle: 'long' });
export const dayAndTime = timeFormat({ month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit' });
export const utcDay = timeFormat({ month: 'short', day: 'numeric', timeZone: 'UTC' });
export const minute = timeFormat({ hour: '2-digit', minute: '2-digit' });
export const second = timeFormat({ timeStyle: 'medium' });

/** The start of a job's id is its time, and so is much like its neighbours'. */
export const shortId = (id: string) => id.slice(-8);
