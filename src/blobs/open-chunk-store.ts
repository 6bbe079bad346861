import { randomUUID } from 'node:crypto';
import type { Database, Transactor } from '../db/database.js';
import type { Params } from '../db/statement.js';
import { WaybillError } from '../support/errors.js';
import { keepSuccess } from '../support/keep-success.js';
import { ChunkStore } from './chunk-store.js';
import { isBeside, type Location, openStore, type Store } from './stores/store.js';
import { type BlobTables, statement } from './tables.js';

const selectMarker = statement((db) => db.selectFrom('blobStore').select(['marker', 'beside']));

const claimMarker = statement((db, $: Params<Omit<BlobTables['blobStore'], 'one'>>) =>
  db
    .insertInto('blobStore')
    .values({ one: 1, marker: $.marker, beside: $.beside })
    .onConflict((conflict) => conflict.column('one').doUpdateSet({ one: 1 }))
    .returning(['marker', 'beside']),
);

/** Opens the store on first use, and again after a failure. */
export function chunkStoreOpener(db: Database, location: Location | undefined) {
  const openUnchecked = keepSuccess(async () => {
    if (!location) {
      throw new WaybillError(
        'INVALID_ARGUMENT',
        "On PostgreSQL, files need a place that every machine can reach. Open it with { blobs: 's3://bucket/prefix' }, " +
          'or with the path of a shared folder.',
      );
    }
    const store = await openStore(location);
    if (location.kind !== 'folder' || location.beside) return { store, chunkStore: new ChunkStore(db, store) };
    // A shared folder can be unmounted at any time, and leave an empty one in its place.
    const put: Store['put'] = (name, parts) => checkStore(db, store, false).then(() => store.put(name, parts));
    return { store, chunkStore: new ChunkStore(db, { ...store, put }) };
  });

  const open = keepSuccess(async () => {
    const { store, chunkStore } = await openUnchecked();
    await checkStore(db, store, isBeside(location));
    return chunkStore;
  });

  return {
    open,
    /** A reader must not make a store, or bind a database that has none yet to a mistyped one. */
    async openToRead(): Promise<ChunkStore> {
      if (open.kept || (await db.read((tx) => tx.first(selectMarker, {})))) return open();
      return (await openUnchecked()).chunkStore;
    },
    close: () =>
      openUnchecked.kept?.then(
        ({ store }) => store.close?.(),
        () => {},
      ),
  };
}

/** A process with another store would acknowledge packs that the rest can't read, so the first store gets a marker. */
export async function checkStore(db: Transactor, store: Store, beside: boolean): Promise<void> {
  let known = await db.read((tx) => tx.first(selectMarker, {}));
  if (!known) {
    const marker = `waybill-store-${randomUUID()}`;
    await store.put(marker, [Buffer.from('Waybill knows its store by this file.\n')]);
    known = await db.write((tx) => tx.first(claimMarker, { marker, beside: Number(beside) }));
    if (known?.marker === marker) return;
    await store.delete(marker);
  }
  if (!known || (known.beside && beside) || (await store.size(known.marker)) !== undefined) return;
  throw new WaybillError(
    'INVALID_ARGUMENT',
    `This database keeps its blobs somewhere other than ${store.label}. Give every process the same \`blobs\`. ` +
      `If that place is lost and this one takes over, put a file named ${known.marker} in it.`,
  );
}
