import { Batcher } from '../../support/batcher.js';
import { closedError } from '../../support/errors.js';
import { untilAborted } from '../../support/signals.js';
import { Turnstile } from '../../support/turnstile.js';
import type { Keeping, StoredBlob } from '../messages.js';
import { smallBytes } from '../sizes.js';
import type { Session, TransferOptions } from './session.js';
import type { Reader } from './source.js';
import { Upload } from './upload.js';

interface Small {
  bytes: Uint8Array;
  keeping: Keeping;
}

/** Stores content. The small blobs of one tick travel as one call, and end up in one pack. */
export class Uploader {
  readonly #session: Session;
  readonly #small = new Batcher<Small, StoredBlob>(
    (blobs) => this.#putSmall(blobs),
    ({ bytes }) => bytes.length,
  );
  /** Each large put holds several strides. One that reads a stream takes no turn, since it may wait for another. */
  readonly #large = new Turnstile(4);

  readonly #closing = new AbortController();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Gives up on the streams that have not ended. Files and bytes are finished. */
  stopWaiting(): void {
    this.#closing.abort(closedError());
  }

  async put(given: string | Reader, keeping: Keeping, options: TransferOptions = {}): Promise<StoredBlob> {
    if (typeof given === 'string') {
      const { id, size } = await this.#session.blobs.keep({ blob: given, keeping });
      return { id, size, newBytes: 0 };
    }

    const source: Reader = given.stalls
      ? { ...given, fill: (into) => untilAborted(given.fill(into), this.#closing.signal) }
      : given;
    try {
      const head = Buffer.allocUnsafe(Math.min(source.size ?? smallBytes, smallBytes) + 1);
      const length = await untilAborted(source.fill(head), options.signal);
      if (length === head.length) {
        const upload = () => new Upload(this.#session, source, options).run(head, keeping);
        return await (source.stalls ? upload() : this.#large.pass(upload));
      }
      const stored = await this.#small.submit({ bytes: head.subarray(0, length), keeping });
      options.onProgress?.({ bytes: length, total: length });
      return stored;
    } finally {
      source.close();
    }
  }

  async #putSmall(given: Small[]): Promise<StoredBlob[]> {
    const { chunkThreads, blobs: service } = this.#session;
    const bytes = Buffer.concat(given.map((blob) => blob.bytes));
    const sizes = given.map((blob) => blob.bytes.length);
    const { counts, ...parcel } = await chunkThreads.run('prepare', bytes.length, { bytes, sizes });
    const blobs = given.map(({ keeping }, index) => ({ chunks: counts[index] as number, keeping }));
    return (await service.putSmall({ blobs, parcel })).blobs;
  }
}
