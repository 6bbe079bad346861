import type { Database } from '../db/database.js';
import type { Blobs } from '../generated/waybill/v1/blobs_pb.js';
import { hasCode, WaybillError } from '../support/errors.js';
import { application, type Caller, type Implementation } from '../support/service.js';
import { Turnstile } from '../support/turnstile.js';
import type { ChunkStore } from './chunk-store.js';
import { sizeOf } from './format/recipe.js';
import type { BlobInfo, Parcel } from './messages.js';
import { readBlob } from './read.js';
import { describeBlobs, listBlobs, listHolders } from './rules/catalog.js';
import { deleteBlob, findBlob, keepBlob, releaseLoans, requireBlob } from './rules/keeping.js';
import { putSmall } from './rules/put-small.js';
import { readChunks } from './rules/recipes.js';
import { finish, offer, supply, wantAgain } from './rules/uploads.js';
import type { ChunkThreads } from './threads/chunk-threads.js';
import { verify } from './verify.js';

/** Each holds up to a stride of chunks in memory. */
const maxFetches = 8;

export function blobsService(
  db: Database,
  { open: openChunkStore, openToRead }: Record<'open' | 'openToRead', () => Promise<ChunkStore>>,
  chunkThreads: ChunkThreads,
  collectAll: (signal: AbortSignal) => Promise<number>,
): Implementation<typeof Blobs> {
  const fetches = new Turnstile(maxFetches);

  /** Others will rely on these chunks, so no token is taken at its word. */
  async function checked({ name }: Caller, parcel: Parcel = { chunks: [], data: new Uint8Array() }): Promise<Parcel> {
    if (name === application.name) return parcel;
    const { chunks, data } = parcel;
    const {
      bad: [bad],
    } = await chunkThreads.withRoom((room) => {
      room.set(data);
      return chunkThreads.run('check', sizeOf(chunks), { chunks, data: room });
    });
    if (bad === undefined) return parcel;
    throw new WaybillError('INVALID_PAYLOAD', `The bytes sent for the chunk ${bad} don't match its id and size.`);
  }

  const read = async <Result>(rule: Parameters<typeof db.read<Result>>[0]) => {
    await openToRead();
    return db.read(rule);
  };

  return {
    async putSmall({ blobs, parcel }, { caller }) {
      const chunkStore = await openChunkStore();
      return {
        blobs: await chunkStore.put(await checked(caller, parcel), (tx, chunks) => putSmall(tx, caller, blobs, chunks)),
      };
    },

    async offer(request, { caller }) {
      const chunkStore = await openChunkStore();
      const { lacking, reused } = await db.write((tx) => offer(tx, caller, request));
      const damaged =
        reused.length > 0
          ? await fetches.pass(() => chunkThreads.withRoom((room) => chunkStore.probe(reused, room)))
          : [];
      if (damaged.length > 0) await db.write((tx) => wantAgain(tx, caller, request.upload, damaged));
      return { lacking: [...lacking, ...damaged.map(({ id }) => id)] };
    },

    async supply({ upload, parcel }, { caller }) {
      const chunkStore = await openChunkStore();
      await chunkStore.put(await checked(caller, parcel), (tx, chunks) => supply(tx, caller, upload, chunks));
      return {};
    },

    async finish(request, { caller }) {
      const attempt = () => db.write((tx) => finish(tx, caller, request));
      // Another upload of the same content may take the id first.
      await attempt().catch((error) => (hasCode(error, 'ALREADY_EXISTS') ? attempt() : Promise.reject(error)));
      return {};
    },

    async release({ loan }, { caller }) {
      await db.write((tx) => releaseLoans(tx, caller, [loan]));
      return {};
    },

    keep: ({ blob, keeping }, { caller }) =>
      db.write(async (tx) => {
        const { seq } = await keepBlob(tx, caller, blob, keeping);
        return (await describeBlobs(tx, caller, [seq]))[0] as BlobInfo;
      }),

    delete: async (request, { caller }) => ({ removed: await db.write((tx) => deleteBlob(tx, caller, request)) }),

    read: (request, { caller }) => fetches.pass(async () => readBlob(db, await openToRead(), caller, request)),

    stat: ({ blob }, { caller }) =>
      read(async (tx) => {
        const found = await findBlob(tx, caller, blob);
        return { blob: found && (await describeBlobs(tx, caller, [found.seq]))[0] };
      }),

    list: ({ afterId }, { caller }) => read((tx) => listBlobs(tx, caller, afterId)),

    listChunks: ({ blob, offset }, { caller }) =>
      read(async (tx) => {
        const { seq, id } = await requireBlob(tx, caller, blob);
        return { id, chunks: (await readChunks(tx, seq, offset)).map(({ id, size }) => ({ id, size })) };
      }),

    listHolders: (request, { caller }) => read(async (tx) => ({ holders: await listHolders(tx, caller, request) })),

    async collect(_, { signal }) {
      await openToRead();
      return { freedBytes: await collectAll(signal) };
    },

    verify: async (_, { signal }) => verify(db, await openToRead(), chunkThreads, signal),
  };
}
