import { chunkBytes, cut } from '../format/chunker.js';
import { bytesOf, decode, encode, idOf, type Span } from '../format/codecs.js';
import type { EncodedChunk } from '../messages.js';

// The heavy work on bytes. A task's `bytes` and `data` move to its thread, and what it returns moves back.

function identify(bytes: Uint8Array, sizes: number[]): Span[] {
  let end = 0;
  return sizes.map((size) => {
    const start = end;
    end += size;
    return { id: idOf(bytesOf(bytes, { start, size })), start, size };
  });
}

export const tasks = {
  cut: ({ bytes, length, last }: { bytes: Uint8Array; length: number; last: boolean }) => ({
    bytes,
    sizes: cut(bytes.subarray(0, length), last),
  }),

  identify: ({ bytes, sizes }: { bytes: Uint8Array; sizes: number[] }) => ({ bytes, spans: identify(bytes, sizes) }),

  encode: ({ bytes, spans }: { bytes: Uint8Array; spans: Span[] }) => ({ bytes, ...encode(bytes, spans) }),

  /** All three at once, for whole blobs that lie end to end. `counts` says how many chunks each has. */
  prepare({ bytes, sizes }: { bytes: Uint8Array; sizes: number[] }) {
    let end = 0;
    const cuts = sizes.map((size) => {
      end += size;
      return cut(bytes.subarray(end - size, end), true);
    });
    return { counts: cuts.map(({ length }) => length), ...encode(bytes, identify(bytes, cuts.flat())) };
  },

  /** Writes the chunks end to end in `bytes`. */
  decode({ bytes, data, chunks }: { bytes: Uint8Array; data: Uint8Array; chunks: EncodedChunk[] }) {
    let end = 0;
    const sound = chunks.every((chunk) => {
      end += chunk.size;
      return decode(data, chunk, bytes.subarray(end - chunk.size, end));
    });
    return { bytes, sound };
  },

  /** Gives the ids of the chunks that are not what they claim to be. */
  check({ data, chunks }: { data: Uint8Array; chunks: EncodedChunk[] }) {
    const room = new Uint8Array(chunkBytes.max);
    return { bad: chunks.filter((chunk) => !decode(data, chunk, room.subarray(0, chunk.size))).map(({ id }) => id) };
  },
};

export type Tasks = typeof tasks;
