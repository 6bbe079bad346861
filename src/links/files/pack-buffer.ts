import { type Recorder, weightOfPack } from '../../blobs/chunk-store.js';
import type { Parcel } from '../../blobs/messages.js';
import { Bell } from '../../support/bell.js';
import { batchLimits } from '../../support/limits.js';
import type { LinkContext } from '../context.js';
import type { Window } from '../wire/window.js';

/** A kill loses no more of a transfer than arrives in this long. */
const gatherMs = 250;

/** Gathers what arrives in pieces, so that it is stored in few packs. What has arrived is stored even after a cut. */
export class PackBuffer {
  readonly #context: LinkContext;
  readonly #window: Window;
  #batch: { bytes: number; full: Bell; ready: Promise<unknown> } | undefined;

  constructor(context: LinkContext, window: Window) {
    this.#context = context;
    this.#window = window;
  }

  async put<Result>(parcel: Parcel, record: Recorder<Result>): Promise<Result> {
    const chunkStore = await this.#context.openChunkStore();
    this.#batch ??= this.#open();
    const batch = this.#batch;
    batch.bytes += weightOfPack(parcel.data.length, parcel.chunks.length);
    if (batch.bytes >= batchLimits.bytes * 0.8 || this.#window.isIdle) batch.full.ring();
    await batch.ready;
    return chunkStore.put(parcel, record);
  }

  #open() {
    const full = new Bell();
    const ready = full.wait(gatherMs).then(() => {
      this.#batch = undefined;
    });
    return { bytes: 0, full, ready };
  }
}
