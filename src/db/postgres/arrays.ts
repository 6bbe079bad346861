const elementTypes = { text: 25, bytes: 17 };

/**
 * An array in PostgreSQL's binary form. Its text form must be escaped here and unescaped there,
 * which for JSON payloads costs as much as storing them.
 */
export function encodeArray(type: keyof typeof elementTypes, values: (string | Uint8Array | null)[]): Buffer {
  const header = [1, 0, elementTypes[type], values.length, 1]; // dimensions, flags, type, length, first index
  const size = values.reduce((sum, value) => sum + 4 + (value === null ? 0 : Buffer.byteLength(value)), 0);
  const buffer = Buffer.allocUnsafe(header.length * 4 + size);

  let offset = 0;
  for (const word of header) offset = buffer.writeInt32BE(word, offset);
  for (const value of values) {
    let length = -1;
    if (typeof value === 'string') length = buffer.write(value, offset + 4);
    else if (value) {
      buffer.set(value, offset + 4);
      length = value.length;
    }
    offset = buffer.writeInt32BE(length, offset) + Math.max(length, 0);
  }
  return buffer;
}
