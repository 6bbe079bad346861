/** Bytes, or text such as `'500 MB'`, `'2GiB'` or `'20 Mbit'`. */
export type Size = number | string;

const size = /^(\d+(?:\.\d+)?) ?([kKMGT]i?)?(B|bit)$/;

/** In whole bytes, or undefined if `value` is no size above zero. */
export function parseSize(value: unknown): number | undefined {
  const bytes = typeof value === 'string' ? bytesOf(value) : value;
  return typeof bytes === 'number' && bytes >= 1 && bytes <= Number.MAX_SAFE_INTEGER ? Math.round(bytes) : undefined;
}

function bytesOf(text: string): number | undefined {
  const [, amount, prefix = '', unit] = size.exec(text) ?? [];
  const power = prefix ? 'KMGT'.indexOf(prefix.charAt(0).toUpperCase()) + 1 : 0;
  return unit ? (Number(amount) * (prefix.endsWith('i') ? 1024 : 1000) ** power) / (unit === 'bit' ? 8 : 1) : undefined;
}
