import { hash } from 'node:crypto';
import { damagedError, unknownBlobError } from '../../blobs/errors.js';
import { encodeRecipe } from '../../blobs/format/recipe.js';
import { findBlob } from '../../blobs/rules/keeping.js';
import { readStarting } from '../../blobs/rules/recipes.js';
import { strideBytes } from '../../blobs/sizes.js';
import type { Transaction } from '../../db/transaction.js';
import type { Basis, ChunksRequest, ChunksResponse, Claim, Patch, RecipeRequest, RecipeResponse } from '../messages.js';
import type { Peer } from '../peer.js';
import { findClaimed } from './claims.js';
import { diffWithBytes, diffWithSignatures } from './delta.js';
import { decodeAll, readBasis, readStored } from './read-local.js';

// The sending side of a transfer, which keeps nothing between calls. So a job that is cancelled ends its transfer.

const nothing = new Uint8Array();

export const checkOf = (recipe: Uint8Array) => hash('sha256', recipe, 'base64').slice(0, 12);

async function requireClaimed(tx: Transaction, peer: Peer, claim: Claim | undefined) {
  const blob = await findClaimed(tx, peer, claim);
  if (!blob) throw unknownBlobError(claim?.blob ?? '');
  return blob;
}

async function holds(tx: Transaction, { reader }: Peer, basis: Basis | undefined): Promise<boolean> {
  return basis !== undefined && (await findBlob(tx, reader, basis.blob)) !== undefined;
}

export function serveRecipe(peer: Peer, { claim, offset, basis }: RecipeRequest): Promise<RecipeResponse> {
  return peer.context.db.read(async (tx) => {
    const { seq } = await requireClaimed(tx, peer, claim);
    const chunks = await readStarting(tx, seq, offset, offset + strideBytes);
    const recipe = encodeRecipe(chunks);
    return {
      offset: chunks[0]?.offset ?? offset,
      chunks: chunks.length,
      patch: basis?.block ? diffWithSignatures(recipe, basis) : diffWithBytes(recipe),
      check: checkOf(recipe),
      holdsBasis: await holds(tx, peer, basis),
    };
  });
}

export async function serveChunks(
  peer: Peer,
  { claim, offset, length, basis, listed }: ChunksRequest,
): Promise<ChunksResponse> {
  const { context } = peer;
  const [{ id }, holdsBasis] = await context.db.read((tx) =>
    Promise.all([requireClaimed(tx, peer, claim), holds(tx, peer, basis)]),
  );
  const { parcel } = await readStored(context, { blob: id, offset, length });
  const { chunks } = parcel;
  const data = Buffer.concat(chunks.map(({ start, length }) => parcel.data.subarray(start, start + length)));

  if (basis && (basis.block > 0 || holdsBasis)) {
    const wanted = decodeAll(parcel);
    if (!wanted) throw damagedError(id);
    const patch = await diff(peer, wanted, basis);
    if (patch && patch.data.length + 2 * patch.steps.length < data.length)
      return { patch, data: nothing, lengths: [], codecs: [], recipe: nothing };
  }
  const recipe = listed ? encodeRecipe(chunks) : nothing;
  return { data, lengths: chunks.map(({ length }) => length), codecs: chunks.map(({ codec }) => codec), recipe };
}

async function diff({ context }: Peer, wanted: Uint8Array, basis: Basis): Promise<Patch | undefined> {
  if (basis.block > 0) return diffWithSignatures(wanted, basis);
  const { blob, offset, length } = basis;
  const bytes = await readBasis(context, { blob, offset, length });
  return bytes && diffWithBytes(wanted, bytes);
}
