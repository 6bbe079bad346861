/** About how much memory a message takes. */
export function weigh(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
  let bytes = 8;
  if (typeof value === 'object' && value !== null) for (const field of Object.values(value)) bytes += weigh(field);
  return bytes;
}
