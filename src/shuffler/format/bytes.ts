export type Bytes = Uint8Array<ArrayBuffer>;

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export const utf8 = (text: string): Uint8Array => encoder.encode(text);

/** Throws unless the bytes are UTF-8. */
export const textOf = (bytes: Uint8Array): string => decoder.decode(bytes);

export const totalLength = (parts: readonly Uint8Array[]): number => parts.reduce((sum, { length }) => sum + length, 0);

/** The parts end to end, with zeros up to `length`. */
export function join(parts: readonly Uint8Array[], length = totalLength(parts)): Bytes {
  const joined = new Uint8Array(length);
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}
