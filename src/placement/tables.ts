import { sql } from 'kysely';
import type { Migration } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';

/** One incarnation of a worker. It is live while its client is in the same term, and not late. */
export interface MemberRow {
  id: number;
  pool: string;
  /** The worker's id, as users know it. */
  name: string;
  owner: string;
  /** Null once it has left or been replaced. */
  clientId: number | null;
  term: number;
  url: string | null;
  group: string;
  /** 1 if it named its group, and so serves no other. */
  kept: number;
  /** 1 if it doesn't follow its keys, so that they are taken without asking. */
  passive: number;
  /** A JSON array. */
  labels: string;
  capacity: number | null;
  deployment: string | null;
  available: number;
  load: number;
  keys: number;
  /** Rises with each change to one of its keys. Its row is locked first, so versions commit in order. */
  version: number;
  joinedAt: number;
}

export interface AssignmentRow {
  /** The key, scoped to its pool. */
  id: string;
  /** The key is free unless this member is live. */
  member: number | null;
  token: number;
  /** The token that its owner's claim found. A claim that finds another has lost its race. */
  lastToken: number;
  version: number;
  /** The labels that its owner had to have, as a JSON array. A handover keeps to them. */
  labels: string | null;
  ask: 'move' | 'idle' | null;
  idleAt: number | null;
  freedAt: number | null;
}

export interface ElectionRow {
  name: string;
  token: number;
  ticket: string;
  /** The holder's heartbeat. Without one, the lead lasts up to `until`. */
  clientId: number | null;
  term: number | null;
  until: number;
}

export interface PlacementTables {
  /** One heartbeat for each client that holds anything. */
  clients: {
    id: number;
    owner: string;
    leaseMs: number;
    expiresAt: number;
    /** Rises when a beat comes late. Jobs outlast that, but keys and leads belong to one term. */
    term: number;
    /** When an engine last found it late. */
    probedAt: number | null;
  };
  /** `quotas` is a JSON array. */
  pools: { name: string; quotas: string; idleMs: number | null };
  members: MemberRow;
  /** The worker that joined last with each id, scoped to its pool. It is remembered after that worker has gone. */
  workerNames: { id: string; firstMember: number; takenAt: number };
  assignments: AssignmentRow;
  keyGroups: { id: string; group: string };
  elections: ElectionRow;
  permits: { hash: string; name: string; json: string; expiresAt: number };
  /** `id` is the key, scoped to its family. */
  checksums: { id: string; checksum: string; ttlMs: number; expiresAt: number };
}

export const { statement, bulk } = statementsOn<PlacementTables>();

export const hasOwner = sql<boolean>`member is not null`;
export const canIdle = sql<boolean>`idle_at is not null`;
export const isFreed = sql<boolean>`freed_at is not null`;

export const migrations: Migration[] = [
  {
    name: 'placement-1',
    breaking: true,
    steps: ({ builder: { schema }, types, storedByKey, tuneForChurn }) => [
      schema
        .createTable('clients')
        .addColumn('id', types.integer, (column) => column.primaryKey())
        .addColumn('owner', types.text, (column) => column.notNull())
        .addColumn('leaseMs', types.integer, (column) => column.notNull())
        .addColumn('expiresAt', types.integer, (column) => column.notNull())
        .addColumn('term', types.integer, (column) => column.notNull())
        .addColumn('probedAt', types.integer),

      schema
        .createTable('pools')
        .addColumn('name', types.text, (column) => column.primaryKey())
        .addColumn('quotas', types.text, (column) => column.notNull())
        .addColumn('idleMs', types.integer),

      schema
        .createTable('members')
        .addColumn('id', types.integer, (column) => column.primaryKey())
        .addColumn('pool', types.text, (column) => column.notNull())
        .addColumn('name', types.text, (column) => column.notNull())
        .addColumn('owner', types.text, (column) => column.notNull())
        .addColumn('clientId', types.integer)
        .addColumn('term', types.integer, (column) => column.notNull())
        .addColumn('url', types.text)
        .addColumn('group', types.text, (column) => column.notNull())
        .addColumn('kept', 'integer', (column) => column.notNull())
        .addColumn('passive', 'integer', (column) => column.notNull())
        .addColumn('labels', types.text, (column) => column.notNull())
        .addColumn('capacity', types.integer)
        .addColumn('deployment', types.text)
        .addColumn('available', 'integer', (column) => column.notNull())
        .addColumn('load', 'double precision', (column) => column.notNull())
        .addColumn('keys', types.integer, (column) => column.notNull())
        .addColumn('version', types.integer, (column) => column.notNull())
        .addColumn('joinedAt', types.integer, (column) => column.notNull()),
      schema.createIndex('membersOfPool').on('members').columns(['pool', 'name']),
      schema.createIndex('membersOfClient').on('members').column('clientId'),

      schema
        .createTable('workerNames')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('firstMember', types.integer, (column) => column.notNull())
        .addColumn('takenAt', types.integer, (column) => column.notNull()),
      schema.createIndex('workerNamesByAge').on('workerNames').column('takenAt'),

      schema
        .createTable('assignments')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('member', types.integer)
        .addColumn('token', types.integer, (column) => column.notNull())
        .addColumn('lastToken', types.integer, (column) => column.notNull())
        .addColumn('version', types.integer, (column) => column.notNull())
        .addColumn('labels', types.text)
        .addColumn('ask', types.text)
        .addColumn('idleAt', types.integer)
        .addColumn('freedAt', types.integer)
        .modifyEnd(storedByKey),
      schema.createIndex('assignmentsOfMember').on('assignments').columns(['member', 'version']).where(hasOwner),
      schema.createIndex('assignmentsIdle').on('assignments').column('idleAt').where(canIdle),
      schema.createIndex('assignmentsFreed').on('assignments').column('freedAt').where(isFreed),

      schema
        .createTable('keyGroups')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('group', types.text, (column) => column.notNull())
        .modifyEnd(storedByKey),

      schema
        .createTable('elections')
        .addColumn('name', types.text, (column) => column.primaryKey())
        .addColumn('token', types.integer, (column) => column.notNull())
        .addColumn('ticket', types.text, (column) => column.notNull())
        .addColumn('clientId', types.integer)
        .addColumn('term', types.integer)
        .addColumn('until', types.integer, (column) => column.notNull()),
      schema.createIndex('electionsEnded').on('elections').column('until'),

      schema
        .createTable('permits')
        .addColumn('hash', types.text, (column) => column.primaryKey())
        .addColumn('name', types.text, (column) => column.notNull())
        .addColumn('json', types.text, (column) => column.notNull())
        .addColumn('expiresAt', types.integer, (column) => column.notNull()),
      schema.createIndex('permitsExpiry').on('permits').column('expiresAt'),

      schema
        .createTable('checksums')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('checksum', types.text, (column) => column.notNull())
        .addColumn('ttlMs', types.integer, (column) => column.notNull())
        .addColumn('expiresAt', types.integer, (column) => column.notNull())
        .modifyEnd(storedByKey),
      schema.createIndex('checksumsExpiry').on('checksums').column('expiresAt'),

      ...['members', 'assignments'].flatMap(tuneForChurn),
    ],
  },
];
