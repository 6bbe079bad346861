import { blobChecks, checkRun } from '../../blobs/checks.js';
import { decodeRecipe, entryBytes, type PlacedChunk, sizeOf } from '../../blobs/format/recipe.js';
import type { Parcel } from '../../blobs/messages.js';
import type { FoundBlob } from '../../blobs/rules/refs.js';
import { listedIn, supply } from '../../blobs/rules/uploads.js';
import { strideBytes } from '../../blobs/sizes.js';
import { hasCode } from '../../support/errors.js';
import { batchLimits } from '../../support/limits.js';
import type { Call } from '../../support/service.js';
import { expect } from '../errors.js';
import type { Basis, Claim } from '../messages.js';
import type { Peer } from '../peer.js';
import type { Window } from '../wire/window.js';
import { BaseLocator, type Locate } from './base-locator.js';
import { applyPatch, blockBytes, sign } from './delta.js';
import type { PackBuffer } from './pack-buffer.js';
import { fromPlain, fromStored, takePiece, wrongBytesError } from './pieces.js';
import { readBasis } from './read-local.js';
import { checkOf } from './serve.js';

const stridesAtOnce = 6;
/** After this many deltas in a row that gained nothing, only one piece in `retryEvery` is tried. */
const [maxMisses, retryEvery] = [6, 32];
const nothing = new Uint8Array();
const unsigned = { block: 0, signatures: nothing };

export interface Want {
  claim: Claim;
  size: number;
  /** The blob is lent to the peer's `supplier` under this name. */
  loan: string;
  /** An earlier version. */
  base?: FoundBlob;
}

/**
 * Fetches one large blob as an upload that is named after it, so a later attempt finds all that has come. For each
 * stride it gets the recipe, reuses the chunks that this node has, and asks for the rest as changes to a base.
 */
export class Transfer {
  /** About how many bytes have crossed. */
  moved = 0;
  readonly #peer: Peer;
  readonly #window: Window;
  readonly #buffer: PackBuffer;
  readonly #want: Want;
  readonly #locator: BaseLocator;
  readonly #call: Call;
  readonly #upload: string;
  /** Whether the peer has each base too. */
  readonly #shared = new Map<string, boolean | Promise<boolean>>();
  #misses = 0;
  #failure: { error: unknown } | undefined;

  constructor(peer: Peer, window: Window, buffer: PackBuffer, want: Want) {
    this.#peer = peer;
    this.#window = window;
    this.#buffer = buffer;
    this.#want = want;
    this.#locator = new BaseLocator(peer.supplier, want.base);
    this.#call = { caller: peer.supplier, signal: peer.connection.signal };
    this.#upload = want.claim.blob;
  }

  async run(): Promise<void> {
    const { claim, size, loan } = this.#want;
    const { blobs } = this.#peer.context;
    let next = 0;
    const takeStrides = async () => {
      while (next * strideBytes < size && !this.#failure)
        await this.#fetchStride(next++ * strideBytes).catch(this.#fail);
    };
    await Promise.all(Array.from({ length: stridesAtOnce }, takeStrides));
    if (this.#failure) throw this.#failure.error;

    await blobs.finish({ upload: this.#upload, id: claim.blob, keeping: { loan } }, this.#call).catch(async (error) => {
      if (!hasCode(error, 'EXPIRED')) throw error;
      // Its recipe is wrong, and would be used again.
      await blobs.release({ loan: this.#upload }, this.#call);
      throw wrongBytesError(claim.blob);
    });
  }

  readonly #fail = (error: unknown): void => {
    this.#failure ??= { error };
  };

  async #fetchStride(offset: number): Promise<void> {
    const { context, supplier } = this.#peer;
    const upload = this.#upload;
    const listed = await context.db.read((tx) => listedIn(tx, supplier, upload, offset, offset + strideBytes));
    this.#window.wary ||= listed.length > 0;
    const chunks = listed.length > 0 ? listed : await this.#fetchRecipe(offset);
    if (!chunks[0]) return;
    const lacking = new Set(
      (await context.blobs.offer({ upload, offset: chunks[0].offset, chunks }, this.#call)).lacking,
    );
    const locate = await context.db.read((tx) => this.#locator.align(tx, chunks, lacking));

    const storing: Promise<void>[] = [];
    for (const rest = chunks.filter(({ id }) => lacking.delete(id)); rest.length > 0 && !this.#failure;) {
      const { landing } = await this.#window.launch((maxBytes) => {
        const piece = takePiece(rest, maxBytes);
        return { bytes: sizeOf(piece), landing: this.#fetchPiece(piece, this.#isWorthADelta() ? locate : undefined) };
      });
      const store = (parcel: Parcel) => this.#buffer.put(parcel, (tx, rows) => supply(tx, supplier, upload, rows));
      storing.push(landing.then(store).catch(this.#fail));
    }
    await Promise.all(storing);
  }

  async #fetchRecipe(offset: number, withBasis = true): Promise<PlacedChunk[]> {
    const { context, connection } = this.#peer;
    const { claim } = this.#want;
    const near = withBasis ? await context.db.read((tx) => this.#locator.recipeNear(tx, offset)) : undefined;
    const basis = near && {
      blob: near.blob,
      offset: 0,
      length: near.recipe.length,
      ...sign(near.recipe, 3 * entryBytes),
    };
    const reply = await connection.call('recipe', { claim, offset, basis });
    expect(
      reply.patch !== undefined &&
        reply.chunks <= batchLimits.items &&
        reply.offset >= offset &&
        reply.offset < offset + strideBytes,
      'a recipe',
    );
    if (near) this.#shared.set(near.blob, reply.holdsBasis);
    this.moved += reply.patch.data.length + (basis?.signatures.length ?? 0);

    const recipe = applyPatch(reply.patch, near?.recipe ?? nothing, basis?.block ?? 0, reply.chunks * entryBytes);
    if (!recipe || checkOf(recipe) !== reply.check) {
      if (!basis) throw wrongBytesError(claim.blob);
      return this.#fetchRecipe(offset, false);
    }
    const chunks = decodeRecipe({ offset: reply.offset, recipe });
    for (const chunk of chunks) blobChecks.Chunk(chunk);
    checkRun(chunks);
    return chunks;
  }

  /** A recipe's reply says so. A transfer that is resumed may need no recipe, and then asks for an empty one. */
  #isShared(blob: string): boolean | Promise<boolean> {
    return this.#shared.getOrInsertComputed(blob, async () => {
      const { claim, size } = this.#want;
      const basis = { blob, offset: 0, length: 0, ...unsigned };
      return (await this.#peer.connection.call('recipe', { claim, offset: size, basis })).holdsBasis;
    });
  }

  #isWorthADelta(): boolean {
    return this.#misses < maxMisses || ++this.#misses % retryEvery === 0;
  }

  async #fetchPiece(piece: PlacedChunk[], locate?: Locate): Promise<Parcel> {
    const { context, connection } = this.#peer;
    const { claim } = this.#want;
    const range = locate?.(piece);
    const bytes = range && (await readBasis(context, range));
    const signed = range && bytes && ((await this.#isShared(range.blob)) ? unsigned : sign(bytes, blockBytes.usual));
    const basis: Basis | undefined = range && bytes && signed && { ...range, length: bytes.length, ...signed };

    const [offset, length] = [piece[0]?.offset ?? 0, sizeOf(piece)];
    const reply = await connection.call('chunks', { claim, offset, length, basis, listed: false });
    const { patch, data } = reply;
    this.moved += (patch?.data ?? data).length + (basis?.signatures.length ?? 0);
    const plain = patch && applyPatch(patch, bytes ?? nothing, basis?.block ?? 0, length);
    const parcel = patch ? plain && fromPlain(piece, plain) : fromStored(piece, reply);
    if (parcel && basis) this.#misses = patch && patch.data.length < 0.8 * parcel.data.length ? 0 : this.#misses + 1;

    if (parcel) return parcel;
    if (basis) return this.#fetchPiece(piece);
    throw wrongBytesError(claim.blob);
  }
}
