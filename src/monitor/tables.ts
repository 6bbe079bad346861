import { type Migration, required } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';
import type { Tables as QueueTables } from '../queue/tables.js';

/** The jobs that have ever been done or have died, and the backlog. Or else a change in these. */
export interface Level {
  queue: string;
  done: number;
  dead: number;
  backlog: number;
}

/** `waited` jobs waited `waitMs` in all. */
export interface Waits {
  waited: number;
  waitMs: number;
  maxWaitMs: number;
}

export interface MonitorTables extends QueueTables {
  /** What changed in one step. Changes add up over queues and over time, and a quiet step needs no row. */
  history: Level & Waits & { stepMs: number; at: number };
  /** Each queue's level, as far as `history` has followed it. */
  historyMarks: Level & { at: number };
  /** What a client last said that it works. `about` is JSON text. */
  attendance: { clientId: number; since: number; about: string };
}

export const { statement, bulk } = statementsOn<MonitorTables>();

export const migrations: Migration[] = [
  {
    name: 'monitor-1',
    breaking: false,
    steps: ({ builder: { schema }, types, storedByKey }) => [
      schema
        .createTable('history')
        .addColumn('stepMs', types.integer, required)
        .addColumn('at', types.integer, required)
        .addColumn('queue', types.text, required)
        .addColumn('done', types.integer, required)
        .addColumn('dead', types.integer, required)
        .addColumn('backlog', types.integer, required)
        .addColumn('waited', types.integer, required)
        .addColumn('waitMs', types.integer, required)
        .addColumn('maxWaitMs', types.integer, required)
        .addPrimaryKeyConstraint('historyKey', ['stepMs', 'at', 'queue'])
        .modifyEnd(storedByKey),

      schema
        .createTable('historyMarks')
        .addColumn('queue', types.text, (column) => column.primaryKey())
        .addColumn('at', types.integer, required)
        .addColumn('done', types.integer, required)
        .addColumn('dead', types.integer, required)
        .addColumn('backlog', types.integer, required)
        .modifyEnd(storedByKey),

      schema
        .createTable('attendance')
        .addColumn('clientId', types.integer, (column) => column.primaryKey())
        .addColumn('since', types.integer, required)
        .addColumn('about', types.text, required),
    ],
  },
];
