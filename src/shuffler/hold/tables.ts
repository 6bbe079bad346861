import { sql } from 'kysely';
import { fromZero, type Migration, required } from '../../db/migrate.js';
import { statementsOn } from '../../db/statement.js';
import type { Label } from '../format/labels.js';

// The hold is where reports wait. No column has a time of arrival finer than its day, or a number that rises with it.

/** Every write of a topic's reports locks this row first. */
export interface TallyRow {
  topic: string;
  /** The last tick of its schedule that has run. */
  tickAt: number;
  held: number;
  released: number;
  abandoned: number;
}

/** A bucket's reports. Once it is frozen it is a release, and later ones start another pile. */
export interface PileRow extends Label {
  id: number;
  release: string;
  count: number;
  /** The most shufflers that any of its reports has passed through before this one. */
  hops: number;
  /** Drawn once, and sets its share of the noise. If each tick drew again, the lowest draw would soon decide. */
  luck: number;
  /** These are null until it is frozen. */
  frozenAt: number | null;
  dueAt: number | null;
  batchSize: number | null;
  /** How many of its reports have been delivered, and the position of the last. */
  sent: number;
  after: Uint8Array;
  failures: number;
  error: string | null;
}

export interface HoldTables {
  shufflerTallies: TallyRow;
  shufflerPiles: PileRow;
  /** The reports of one pile and day of arrival share a key. See lots.ts. */
  shufflerLots: { pile: number; arrival: number; topic: string; secret: Uint8Array };
  /** `position` is random, so a pile in the order of its key is a uniform permutation of it. */
  shufflerReports: { pile: number; position: Uint8Array; arrival: number; body: Uint8Array };
  shufflerMarks: { mark: string };
}

export const { statement, bulk } = statementsOn<HoldTables>();

export const isOpen = sql<boolean>`due_at is null`;
export const isFrozen = sql<boolean>`due_at is not null`;

export const holdFile = 'shuffler.db';

export const migrations: Migration[] = [
  {
    name: 'shuffler-1',
    breaking: false,
    steps: ({ builder: { schema }, types, storedByKey, tuneForChurn }) => [
      schema
        .createTable('shufflerTallies')
        .addColumn('topic', types.text, (column) => column.primaryKey())
        .addColumn('tickAt', types.integer, required)
        .addColumn('held', types.integer, required)
        .addColumn('released', types.integer, required)
        .addColumn('abandoned', types.integer, required)
        .modifyEnd(storedByKey),

      schema
        .createTable('shufflerPiles')
        .addColumn('id', types.integer, (column) => column.primaryKey())
        .addColumn('topic', types.text, required)
        .addColumn('crowd', types.text, required)
        .addColumn('day', types.text, required)
        .addColumn('release', types.text, required)
        .addColumn('count', types.integer, required)
        .addColumn('hops', types.integer, required)
        .addColumn('luck', types.integer, required)
        .addColumn('frozenAt', types.integer)
        .addColumn('dueAt', types.integer)
        .addColumn('batchSize', types.integer)
        .addColumn('sent', types.integer, fromZero)
        .addColumn('after', types.bytes, required)
        .addColumn('failures', types.integer, fromZero)
        .addColumn('error', types.text),
      schema
        .createIndex('shufflerPilesOpen')
        .unique()
        .on('shufflerPiles')
        .columns(['topic', 'crowd', 'day'])
        .where(isOpen),
      schema.createIndex('shufflerPilesFrozen').on('shufflerPiles').columns(['topic', 'dueAt', 'id']).where(isFrozen),

      schema
        .createTable('shufflerLots')
        .addColumn('pile', types.integer, required)
        .addColumn('arrival', types.integer, required)
        .addColumn('topic', types.text, required)
        .addColumn('secret', types.bytes, required)
        .addPrimaryKeyConstraint('shufflerLotsKey', ['pile', 'arrival']),
      schema.createIndex('shufflerLotsByArrival').on('shufflerLots').columns(['topic', 'arrival']),

      schema
        .createTable('shufflerReports')
        .addColumn('pile', types.integer, required)
        .addColumn('position', types.bytes, required)
        .addColumn('arrival', types.integer, required)
        .addColumn('body', types.bytes, required)
        .addPrimaryKeyConstraint('shufflerReportsKey', ['pile', 'position'])
        .modifyEnd(storedByKey),

      schema
        .createTable('shufflerMarks')
        .addColumn('mark', types.text, (column) => column.primaryKey())
        .modifyEnd(storedByKey),

      ...['shuffler_tallies', 'shuffler_piles', 'shuffler_reports'].flatMap(tuneForChurn),
    ],
  },
];
