import { sql } from 'kysely';
import { type Migration, required } from '../db/migrate.js';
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
        .addColumn('owner', types.text, required)
        .addColumn('leaseMs', types.integer, required)
        .addColumn('expiresAt', types.integer, required)
        .addColumn('term', types.integer, required)
        .addColumn('probedAt', types.integer),

      schema
        .createTable('pools')
        .addColumn('name', types.text, (column) => column.primaryKey())
        .addColumn('quotas', types.text, required)
        .addColumn('idleMs', types.integer),

      schema
        .createTable('members')
        .addColumn('id', types.integer, (column) => column.primaryKey())
        .addColumn('pool', types.text, required)
        .addColumn('name', types.text, required)
        .addColumn('owner', types.text, required)
        .addColumn('clientId', types.integer)
        .addColumn('term', types.integer, required)
        .addColumn('url', types.text)
        .addColumn('group', types.text, required)
        .addColumn('kept', 'integer', required)
        .addColumn('passive', 'integer', required)
        .addColumn('labels', types.text, required)
        .addColumn('capacity', types.integer)
        .addColumn('deployment', types.text)
        .addColumn('available', 'integer', required)
        .addColumn('load', 'double precision', required)
        .addColumn('keys', types.integer, required)
        .addColumn('version', types.integer, required)
        .addColumn('joinedAt', types.integer, required),
      schema.createIndex('membersOfPool').on('members').columns(['pool', 'name']),
      schema.createIndex('membersOfClient').on('members').column('clientId'),

      schema
        .createTable('workerNames')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('firstMember', types.integer, required)
        .addColumn('takenAt', types.integer, required),
      schema.createIndex('workerNamesByAge').on('workerNames').column('takenAt'),

      schema
        .createTable('assignments')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('member', types.integer)
        .addColumn('token', types.integer, required)
        .addColumn('lastToken', types.integer, required)
        .addColumn('version', types.integer, required)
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
        .addColumn('group', types.text, required)
        .modifyEnd(storedByKey),

      schema
        .createTable('elections')
        .addColumn('name', types.text, (column) => column.primaryKey())
        .addColumn('token', types.integer, required)
        .addColumn('ticket', types.text, required)
        .addColumn('clientId', types.integer)
        .addColumn('term', types.integer)
        .addColumn('until', types.integer, required),
      schema.createIndex('electionsEnded').on('elections').column('until'),

      schema
        .createTable('permits')
        .addColumn('hash', types.text, (column) => column.primaryKey())
        .addColumn('name', types.text, required)
        .addColumn('json', types.text, required)
        .addColumn('expiresAt', types.integer, required),
      schema.createIndex('permitsExpiry').on('permits').column('expiresAt'),

      schema
        .createTable('checksums')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('checksum', types.text, required)
        .addColumn('ttlMs', types.integer, required)
        .addColumn('expiresAt', types.integer, required)
        .modifyEnd(storedByKey),
      schema.createIndex('checksumsExpiry').on('checksums').column('expiresAt'),

      ...['members', 'assignments'].flatMap(tuneForChurn),
    ],
  },
];
