import { sql } from 'kysely';
import { fromZero, type Migration, required } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';
import { mintNodeId, mintSalt } from './stamps.js';

export interface EntryRow {
  /** Rises with every change, in the order of the commits. */
  seq: number;
  key: string;
  stamp: number;
  node: string;
  tag: number;
  /** For a write made here: the stamp of the last version that peers may have, which it must stay above. */
  floor: number | null;
  /** The peer that it came from. */
  source: string | null;
  /** The bytes of its value and files. Null for a tombstone. */
  size: number | null;
  /** It stays in a tombstone that this node has made of an expired entry. */
  expiresAt: number | null;
  ttlMs: number | null;
  /** JSON text, both of them. */
  files: string | null;
  json: string | null;
  bytes: Uint8Array | null;
}

/** Every write of state locks this one row, which puts stamps, changes and digests in one order. */
export interface NodeRow {
  id: string;
  /** Keys the digests of the links that come in. */
  salt: string;
  /** The last stamp and `seq` given. */
  clock: number;
  seq: number;
  /** No write made here with a higher stamp has left the node. */
  trusted: number;
  /** Tombstones up to this `seq` may be gone. */
  pruned: number;
  /** Each is 1 or 0: it has ever had a link, it has watchers, it has ever had an entry with files. */
  linked: number;
  watched: number;
  filed: number;
  /** Changes whenever the scopes do. */
  scopesVersion: number;
}

export interface ScopeRow {
  id: number;
  /** JSON text. */
  definition: string;
  /** While it is being built, the last key that is counted in it. */
  builtThrough: string | null;
}

export interface MentionRow extends Pick<EntryRow, 'key' | 'seq' | 'stamp' | 'source'> {
  /** Its id and size. */
  blob: string;
  size: number;
  /** Each is 1 or 0: this node has the blob for this key, and it may not evict it. */
  held: number;
  custody: number;
  /** JSON text. */
  signposts: string;
}

export interface StateTables {
  mentions: MentionRow;
  entries: EntryRow;
  stateNode: NodeRow;
  /** `id` is scoped to its owner. */
  stateWatchers: { id: string; cursor: number; expiresAt: number };
  stateScopes: ScopeRow;
  /** The sum of the fingerprints of a scope's entries with stamps in one bucket of time. */
  stateDigests: { scope: number; bucket: number; sum: number; count: number };
}

export const { statement, bulk } = statementsOn<StateTables>();

export const topics = { changed: 'state', expiring: 'state expiring', mentioned: 'blob mentioned' };

/** Spelled out in SQL, since a partial index serves only a query that repeats its condition. */
export const canExpire = sql<boolean>`expires_at is not null and size is not null`;
/** It doesn't say `size is null`, or PostgreSQL might read the index of all tombstones for it. */
export const hasExpired = sql<boolean>`expires_at is not null and coalesce(size, -1) < 0`;
export const isTombstone = sql<boolean>`size is null`;
export const isUnheld = sql<boolean>`held = 0`;
export const isInCustody = sql<boolean>`custody = 1`;
export const isCached = sql<boolean>`held = 1 and custody = 0`;
export const isEmpty = sql<boolean>`count = 0`;

export const migrations: Migration[] = [
  {
    name: 'state-1',
    breaking: false,
    steps: ({ builder, builder: { schema }, types, storedByKey, tuneForChurn }) => [
      schema
        .createTable('entries')
        .addColumn('seq', types.sequenceKey)
        .addColumn('key', types.text, (column) => column.notNull().unique())
        .addColumn('stamp', types.integer, required)
        .addColumn('node', types.text, required)
        .addColumn('tag', 'integer', required)
        .addColumn('floor', types.integer)
        .addColumn('source', types.text)
        .addColumn('size', 'integer')
        .addColumn('expiresAt', types.integer)
        .addColumn('ttlMs', types.integer)
        .addColumn('files', types.text)
        .addColumn('json', types.text)
        .addColumn('bytes', types.bytes),
      schema.createIndex('entriesByStamp').on('entries').columns(['stamp', 'seq']),
      schema.createIndex('entriesExpiry').on('entries').column('expiresAt').where(canExpire),
      schema.createIndex('entriesExpired').on('entries').column('expiresAt').where(hasExpired),
      schema.createIndex('entriesDeleted').on('entries').column('seq').where(isTombstone),

      schema
        .createTable('stateNode')
        .addColumn('id', types.text, required)
        .addColumn('salt', types.text, required)
        .addColumn('clock', types.integer, fromZero)
        .addColumn('seq', types.integer, fromZero)
        .addColumn('trusted', types.integer, fromZero)
        .addColumn('pruned', types.integer, fromZero)
        .addColumn('linked', types.integer, fromZero)
        .addColumn('watched', types.integer, fromZero)
        .addColumn('filed', types.integer, fromZero)
        .addColumn('scopesVersion', types.integer, fromZero),
      builder
        .$extendTables<{ stateNode: Pick<NodeRow, 'id' | 'salt'> }>()
        .insertInto('stateNode')
        .values({ id: mintNodeId(), salt: mintSalt() }),

      schema
        .createTable('mentions')
        .addColumn('key', types.text, required)
        .addColumn('blob', types.text, required)
        .addColumn('source', types.text)
        .addColumn('signposts', types.text, required)
        .addColumn('size', types.integer, required)
        .addColumn('seq', types.integer, required)
        .addColumn('stamp', types.integer, required)
        .addColumn('held', types.integer, required)
        .addColumn('custody', types.integer, required)
        .addPrimaryKeyConstraint('mentionsKey', ['key', 'blob']),
      schema.createIndex('mentionsOfBlob').on('mentions').column('blob'),
      schema.createIndex('mentionsUnheld').on('mentions').columns(['seq', 'blob']).where(isUnheld),
      schema.createIndex('mentionsInCustody').on('mentions').columns(['seq', 'blob']).where(isInCustody),
      schema.createIndex('mentionsCached').on('mentions').column('seq').where(isCached),

      schema
        .createTable('stateWatchers')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('cursor', types.integer, required)
        .addColumn('expiresAt', types.integer, required),

      schema
        .createTable('stateScopes')
        .addColumn('id', types.integer, (column) => column.primaryKey())
        .addColumn('definition', types.text, required)
        .addColumn('builtThrough', types.text),

      schema
        .createTable('stateDigests')
        .addColumn('scope', types.integer, required)
        .addColumn('bucket', types.integer, required)
        .addColumn('sum', types.integer, required)
        .addColumn('count', types.integer, required)
        .addPrimaryKeyConstraint('stateDigestsKey', ['scope', 'bucket'])
        .modifyEnd(storedByKey),
      schema.createIndex('stateDigestsEmpty').on('stateDigests').column('scope').where(isEmpty),

      ...['entries', 'stateNode', 'stateDigests'].flatMap(tuneForChurn),
    ],
  },
];
