import { untilAborted } from '../../support/signals.js';
import { damagedError } from '../errors.js';
import { sizeOf } from '../format/recipe.js';
import type { Parcel, ReadBlobResponse } from '../messages.js';
import { strideBytes } from '../sizes.js';
import { inlineBytes } from '../threads/chunk-threads.js';
import { type Session, type TransferOptions, windowOf } from './session.js';

export interface ReadOptions extends TransferOptions {
  /** The first byte to read. Default 0. */
  start?: number;
  /** The last byte to read, as in `fs.createReadStream`. By default the blob's last. */
  end?: number;
}

interface Stride {
  bytes: Uint8Array;
  giveBack(): unknown;
}

/** Pieces of this size are freed soon after they have been used. */
const pieceBytes = 256 * 1024;

/**
 * A blob's bytes, every chunk checked, with the next few strides on their way. Each is only lent, until
 * the next is asked for. `total` is the size of all of them.
 */
export async function* borrowStrides(
  { blobs, chunkThreads, readBytes = strideBytes }: Session,
  blob: string,
  options: ReadOptions,
) {
  const { start = 0, end: last = Infinity, signal, onProgress } = options;

  function ask(id: string, offset: number, doubted?: boolean) {
    const length = Math.min(readBytes, last + 1 - offset);
    return blobs.read({ blob: id, offset, length, first: offset === start, doubted }, { signal });
  }

  async function decode(asked: number, { id, offset, parcel }: ReadBlobResponse, doubted = false): Promise<Stride> {
    const size = sizeOf((parcel as Parcel).chunks);
    const shared = size > inlineBytes;
    const room = shared ? chunkThreads.takeRoom() : Buffer.allocUnsafe(size);
    const giveBack = () => shared && chunkThreads.returnRoom(room);
    if (await chunkThreads.run('decode', size, { ...(parcel as Parcel), room })) {
      return { bytes: room.subarray(Math.max(0, start - offset), Math.min(size, last + 1 - offset)), giveBack };
    }
    giveBack();
    if (doubted) throw damagedError(id);
    return decode(asked, await ask(id, asked, true), true);
  }

  // The first reply turns a name into an id, so that a later put under that name can't change this read.
  const first = await untilAborted(ask(blob, start), signal);
  const end = Math.min(first.size, last + 1);
  const total = Math.max(0, end - start);
  const coming: Promise<Stride>[] = [];
  const expect = (stride: Promise<Stride>) => {
    // It is awaited in its turn.
    stride.catch(() => {});
    coming.push(stride);
  };

  try {
    expect(decode(start, first));
    for (let [next, done] = [start + readBytes, 0]; coming[0]; coming.shift()) {
      for (; next < end && coming.length < windowOf(chunkThreads); next += readBytes)
        expect(ask(first.id, next).then(decode.bind(undefined, next)));
      const { bytes, giveBack } = await untilAborted(coming[0], signal);
      yield { bytes, total };
      done += bytes.length;
      onProgress?.({ bytes: done, total });
      giveBack();
    }
  } finally {
    for (const stride of coming) stride.then(({ giveBack }) => giveBack()).catch(() => {});
  }
}

/** A blob's bytes, in pieces that are the reader's own. */
export async function* download(session: Session, blob: string, options: ReadOptions): AsyncGenerator<Buffer> {
  session.gate.check();
  // The pieces take memory of their own until they are collected, so less is read ahead.
  for await (const { bytes } of borrowStrides({ readBytes: strideBytes / 2, ...session }, blob, options)) {
    for (let at = 0; at < bytes.length; at += pieceBytes) yield Buffer.from(bytes.subarray(at, at + pieceBytes));
  }
}
