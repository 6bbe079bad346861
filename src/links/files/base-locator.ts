import { encodeRecipe, type PlacedChunk, sizeOf } from '../../blobs/format/recipe.js';
import { listHolders } from '../../blobs/rules/catalog.js';
import { holdings } from '../../blobs/rules/holdings.js';
import { findBlob } from '../../blobs/rules/keeping.js';
import { readStarting } from '../../blobs/rules/recipes.js';
import type { FoundBlob } from '../../blobs/rules/refs.js';
import { strideBytes } from '../../blobs/sizes.js';
import type { Transaction } from '../../db/transaction.js';
import type { Caller } from '../../support/service.js';

/** How far to either side of where it is expected a stride's recipe is looked for. */
const recipeMargin = 1024 * 1024;

/** Where a range of the wanted blob probably is in an earlier version. */
export type Locate = (piece: PlacedChunk[]) => { blob: string; offset: number; length: number } | undefined;

/** Follows which blob of this node's a wanted one resembles, and by how much its content has moved. */
export class BaseLocator {
  readonly #caller: Caller;
  #base: FoundBlob | undefined;
  #drift = 0;

  constructor(caller: Caller, base: FoundBlob | undefined) {
    this.#caller = caller;
    this.#base = base;
  }

  /** The part of the base's recipe that a stride's probably resembles. */
  async recipeNear(tx: Transaction, offset: number): Promise<{ blob: string; recipe: Buffer } | undefined> {
    const [base, from] = [this.#base, offset + this.#drift];
    if (!base) return undefined;
    const [start, end] = [Math.max(0, from - recipeMargin), from + strideBytes + recipeMargin];
    const chunks = await readStarting(tx, base.seq, start, end);
    return { blob: base.id, recipe: encodeRecipe(chunks) };
  }

  /** Lines a stride up with the base by the chunks that are in both. Failing that, another blob may take its place. */
  async align(tx: Transaction, chunks: PlacedChunk[], lacking: Set<string>): Promise<Locate> {
    const present = chunks.filter(({ id }) => !lacking.has(id));
    const presentIds = present.map(({ id }) => id);
    const anchorsIn = async (blob: FoundBlob | undefined) => {
      const held = blob ? await holdings.find(tx, blob.seq, presentIds) : [];
      const offsets = new Map(held.map(({ chunk, offset }) => [chunk, offset]));
      // A chunk that is repeated, such as one of zeros, says nothing of where it is.
      const single = present.filter(
        ({ id }, index) => offsets.has(id) && present[index - 1]?.id !== id && present[index + 1]?.id !== id,
      );
      return single.map(({ id, offset }) => ({ offset, drift: (offsets.get(id) as number) - offset }));
    };

    let base = this.#base;
    let anchors = await anchorsIn(base);
    if (anchors.length === 0 && present.length > chunks.length / 4) {
      base = (await this.#holderOf(tx, present[present.length >> 1] as PlacedChunk)) ?? base;
      anchors = await anchorsIn(base);
    }
    const fallback = anchors[0]?.drift ?? this.#drift;
    [this.#base, this.#drift] = [base, anchors.at(-1)?.drift ?? fallback];

    return (piece) => {
      const [start, size] = [piece[0]?.offset ?? 0, sizeOf(piece)];
      const before = anchors.findLast(({ offset }) => offset < start)?.drift ?? fallback;
      const after = anchors.find(({ offset }) => offset > start)?.drift ?? before;
      const margin = 2048 + (size >> 4);
      const offset = Math.max(0, start + before - margin);
      const length = Math.min(
        size + 2 * margin + Math.min(Math.max(0, after - before), size),
        (base?.size ?? 0) - offset,
      );
      return base && length > 0 ? { blob: base.id, offset, length } : undefined;
    };
  }

  async #holderOf(tx: Transaction, { id }: PlacedChunk): Promise<FoundBlob | undefined> {
    const holder = (await listHolders(tx, this.#caller, { chunk: id, afterId: '' })).at(-1);
    return holder && findBlob(tx, this.#caller, holder.blobId);
  }
}
