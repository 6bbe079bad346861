import { randomUUID } from 'node:crypto';
import { demand } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import type { FileMessage, Files } from '../messages.js';
import { checkFileName } from '../names.js';
import { BlobFile } from './file.js';
import type { FileSession } from './session.js';
import { type Reader, readSource } from './source.js';

/** Enough for small files to share their packs and commits. */
const filesAtOnce = 256;

/** The files that go with one call. They are stored first, on a loan that lasts until the call has ended. */
export class PendingFiles {
  readonly #unsent: { file: FileMessage; source: Reader | string }[] = [];

  /** Checks a `files` option. The message that it gives is complete once `send` has stored them. */
  add(given: unknown, where: string): Files | undefined {
    const plain =
      typeof given === 'object' && given !== null && [null, Object.prototype].includes(Object.getPrototypeOf(given));
    demand(plain, `${where}: files is an object of names and sources, as in { image: { path } }, not ${quote(given)}`);
    const entries = Object.entries(given as object).filter(([, source]) => source !== undefined);
    demand(entries.length <= limits.maxFiles, `${where}: give up to ${limits.maxFiles} files`);

    const items = entries.map(([name, given]) => {
      const source = readSource(given, `${where}: the file ${quote(checkFileName(name))}`);
      const file = { name, id: typeof source === 'string' ? source : '', size: 0 };
      // A key's file may have yet to be fetched from another node.
      if (typeof source !== 'string' || given instanceof BlobFile) this.#unsent.push({ file, source });
      return file;
    });
    return items.length > 0 ? { items } : undefined;
  }

  /** Stores the files, and then makes the call that refers to them. */
  async send<Result>(
    { blobs, uploader }: Omit<FileSession, 'files'>,
    call: () => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    if (this.#unsent.length === 0) return call();
    const loan = randomUUID();
    const queue = this.#unsent.values();
    const putInTurn = async () => {
      try {
        for (const { file, source } of queue) file.id = (await uploader.put(source, { loan }, { signal })).id;
      } finally {
        for (const { source } of queue) if (typeof source !== 'string') source.close();
      }
    };

    try {
      const puts = await Promise.allSettled(Array.from(this.#unsent.slice(0, filesAtOnce), putInTurn));
      for (const put of puts) if (put.status === 'rejected') throw put.reason;
      return await call();
    } finally {
      // If this fails, the loan runs out by itself.
      await blobs.release({ loan }).catch(() => {});
    }
  }
}
