import { chunkBytes, cut } from '../format/chunker.js';
import { bytesOf, decode, decodeStrictly, encode, idOf, type Span } from '../format/codecs.js';
import type { Parcel } from '../messages.js';

// The heavy work on bytes. Unless they are in a shared room, they move to the task's thread for good.

function identify(bytes: Uint8Array, sizes: number[]): Span[] {
  let end = 0;
  return sizes.map((size) => {
    const start = end;
    end += size;
    return { id: idOf(bytesOf(bytes, { start, size })), start, size };
  });
}

export const tasks = {
  cut: ({ bytes, last }: { bytes: Uint8Array; last: boolean }) => cut(bytes, last),
  identify: ({ bytes, sizes }: { bytes: Uint8Array; sizes: number[] }) => identify(bytes, sizes),
  encode: ({ bytes, spans }: { bytes: Uint8Array; spans: Span[] }) => encode(bytes, spans),

  /** All three at once, for whole blobs that lie end to end. `counts` says how many chunks each has. */
  prepare({ bytes, sizes }: { bytes: Uint8Array; sizes: number[] }) {
    let end = 0;
    const cuts = sizes.map((size) => {
      end += size;
      return cut(bytes.subarray(end - size, end), true);
    });
    const { chunks, data } = encode(bytes, identify(bytes, cuts.flat()));
    return { counts: cuts.map(({ length }) => length), chunks, data: new Uint8Array(data) };
  },

  /** Writes the chunks end to end in `room`. False unless they are all what they claim to be. */
  decode({ room, data, chunks }: Parcel & { room: Uint8Array }) {
    let end = 0;
    return chunks.every((chunk) => {
      end += chunk.size;
      return decode(data, chunk, room.subarray(end - chunk.size, end));
    });
  },

  /** Gives the ids of the chunks that are not what they claim to be. */
  check({ data, chunks }: Parcel) {
    const room = new Uint8Array(chunkBytes.max);
    return {
      bad: chunks.filter((chunk) => !decodeStrictly(data, chunk, room.subarray(0, chunk.size))).map(({ id }) => id),
    };
  },
};

export type Tasks = typeof tasks;
