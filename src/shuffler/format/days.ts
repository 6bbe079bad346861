export const dayMs = 86_400_000;

/** The UTC day of a time, as `2030-01-31`. Days in this form sort as text. */
export function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

export function isDay(value: unknown): value is string {
  if (typeof value !== 'string' || !/^\d{4}-\d\d-\d\d$/.test(value)) return false;
  const time = Date.parse(value);
  return !Number.isNaN(time) && dayOf(time) === value;
}

/** Reads a day, or the day of a Date. Undefined if it is neither. */
export function readDay(value: unknown): string | undefined {
  const day = value instanceof Date ? value.toJSON()?.slice(0, 10) : value;
  return isDay(day) ? day : undefined;
}
