import { untilAborted } from '../../support/signals.js';
import { damagedError } from '../errors.js';
import { sizeOf } from '../format/recipe.js';
import type { Parcel } from '../messages.js';
import { strideBytes } from '../sizes.js';
import { type Session, type TransferOptions, windowOf } from './session.js';

export interface ReadOptions extends TransferOptions {
  /** The first byte to read. Default 0. */
  start?: number;
  /** The last byte to read, as in `fs.createReadStream`. By default the blob's last. */
  end?: number;
}

/**
 * A blob's bytes, every chunk checked, with the next few strides on their way. If the reader only
 * `borrows` them, a piece's memory is used again once the next is asked for.
 */
export async function* download(session: Session, blob: string, options: ReadOptions, borrows: boolean) {
  const { start = 0, end: last = Infinity, signal, onProgress } = options;
  const { blobs, mill, gate } = session;

  const ask = (id: string, offset: number) =>
    gate.pass(() =>
      blobs.read({ blob: id, offset, length: Math.min(strideBytes, last + 1 - offset), first: offset === start }),
    );

  async function decode({ id, offset, parcel }: Awaited<ReturnType<typeof ask>>) {
    const { chunks, data } = parcel as Parcel;
    const size = sizeOf(chunks);
    const room = borrows ? mill.takeRoom() : undefined;
    const { bytes, sound } = await mill.run('decode', size, { room, data, chunks });
    if (!sound) throw damagedError(id);
    return { room, piece: bytes.subarray(Math.max(0, start - offset), Math.min(size, last + 1 - offset)) };
  }

  // The first reply turns a name into an id, so that a later put under that name can't change this read.
  const first = await untilAborted(ask(blob, start), signal);
  const end = Math.min(first.size, last + 1);
  const coming: ReturnType<typeof decode>[] = [];
  const expect = (stride: (typeof coming)[number]) => {
    // It is awaited in its turn, unless the reader leaves first.
    stride.catch(() => {});
    coming.push(stride);
  };
  expect(decode(first));

  for (let [next, done] = [start + strideBytes, 0]; coming.length > 0; ) {
    for (; next < end && coming.length < windowOf(mill); next += strideBytes) expect(ask(first.id, next).then(decode));
    const { room, piece } = await untilAborted(coming.shift() as (typeof coming)[number], signal);
    if (piece.length > 0) yield Buffer.from(piece.buffer, piece.byteOffset, piece.length);
    if (room) mill.returnRoom(room);
    done += piece.length;
    onProgress?.({ bytes: done, total: Math.max(0, end - start) });
  }
}
