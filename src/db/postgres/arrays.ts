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

/** A parameter as it is sent. A list goes as text, since only the server knows the type of its items. */
export function encodeValue(value: unknown): Buffer | string | null {
  if (value === null || value === undefined) return null;
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  if (!Array.isArray(value)) return String(value);
  if (value.length === 0) return '{}';
  const items = typeof value[0] === 'string' && /["\\]/.test(value.join('')) ? value.map(escapeItem) : value;
  return `{"${items.join('","')}"}`;
}

function escapeItem(text: string): string {
  return text.replace(/["\\]/g, '\\$&');
}
