import { checkRun } from '../../blobs/checks.js';
import { decodeRecipe, encodeRecipe, sizeOf, startBlobId } from '../../blobs/format/recipe.js';
import { findFiles } from '../../blobs/rules/files.js';
import { keepBlobs } from '../../blobs/rules/keeping.js';
import { putSmall } from '../../blobs/rules/put-small.js';
import { smallBytes } from '../../blobs/sizes.js';
import { WaybillError } from '../../support/errors.js';
import { formatBytes } from '../../support/limits.js';
import { scoped } from '../../support/scope.js';
import type { Peer } from '../peer.js';
import { Window } from '../wire/window.js';
import { PackBuffer } from './pack-buffer.js';
import { fromStored, wrongBytesError } from './pieces.js';
import { Transfer, type Want } from './transfer.js';

/** Fetches blobs from a peer. Every chunk is checked against its id, and the list of them against the blob's. */
export class Fetcher {
  readonly #peer: Peer;
  readonly #window = new Window();
  readonly #buffer: PackBuffer;

  constructor(peer: Peer) {
    this.#peer = peer;
    this.#buffer = new PackBuffer(peer.context, this.#window);
  }

  /** Gives how many of its bytes didn't have to cross. To `mend` is to fetch whatever is damaged of one that is here. */
  async fetch(want: Want, mend = false): Promise<number> {
    const { context, supplier } = this.#peer;
    const name = scoped(supplier.name, want.claim.blob);
    // Another job may want the same blob, and the last connection may still be storing what it got.
    for (;;) {
      if (!mend && (await this.#borrow(want))) return want.size;
      const earlier = context.transfers.get(name);
      if (!earlier) break;
      await earlier;
    }
    const { quotaBytes = Infinity } = context;
    if (want.size > quotaBytes && !mend) {
      throw new WaybillError(
        'TOO_LARGE',
        `A file of ${formatBytes(want.size)} is over its receiver's whole quota of ${formatBytes(quotaBytes)}.`,
      );
    }
    const transfer = (want.size > smallBytes ? this.#fetchLarge(want) : this.#fetchSmall(want)).finally(() =>
      context.transfers.delete(name),
    );
    context.transfers.set(
      name,
      transfer.catch(() => {}),
    );
    return Math.max(0, want.size - (await transfer));
  }

  /** False unless the blob is here, and the peer could have known. */
  #borrow({ claim, loan }: Want): Promise<boolean> {
    const { context, supplier } = this.#peer;
    return context.db.write(async (tx) => {
      const blob = (await findFiles(tx, supplier, [{ id: claim.blob }])).get(claim.blob);
      if (blob) keepBlobs(tx, supplier, [[blob, { loan }]]);
      return blob !== undefined;
    });
  }

  async #fetchLarge(want: Want): Promise<number> {
    const transfer = new Transfer(this.#peer, this.#window, this.#buffer, want);
    await transfer.run();
    return transfer.moved;
  }

  async #fetchSmall({ claim, size, loan }: Want): Promise<number> {
    const { connection, supplier } = this.#peer;
    const ask = () => connection.call('chunks', { claim, offset: 0, length: size, listed: true });
    const reply = await (await this.#window.launch(() => ({ bytes: size, landing: ask() }))).landing;
    const chunks = decodeRecipe({ offset: 0, recipe: reply.recipe });
    checkRun(chunks);
    const isWanted = startBlobId().update(encodeRecipe(chunks)).digest('hex') === claim.blob && sizeOf(chunks) === size;
    const parcel = isWanted && fromStored(chunks, reply);
    if (!parcel) throw wrongBytesError(claim.blob);
    await this.#buffer.put(parcel, (tx, rows) =>
      putSmall(tx, supplier, [{ chunks: chunks.length, keeping: { loan } }], rows),
    );
    return parcel.data.length;
  }
}
