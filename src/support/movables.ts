/** The buffers among a message's fields that can move between threads, since nothing else is in them. */
export function movablesOf(message: object): ArrayBuffer[] {
  return Object.values(message)
    .filter(
      (field) =>
        field instanceof Uint8Array &&
        field.buffer instanceof ArrayBuffer &&
        field.length > 0 &&
        field.length === field.buffer.byteLength,
    )
    .map(({ buffer }) => buffer);
}
