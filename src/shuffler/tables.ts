import { type Migration, required } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';

// What lasts, and belongs in a backup. The reports that wait in a shuffler are in hold/tables.ts.

/** One row holds both roles, so that locking it settles whether the node may be both. */
export interface TopicRow {
  name: string;
  /** JSON text: the settings of each role that this node has. */
  shuffler: string | null;
  analyzer: string | null;
  /** Releases are due at whole multiples of `every` after this. */
  scheduledAt: number;
  /** The analyzer's totals. */
  counted: number;
  setAside: number;
}

export interface KeyRow {
  role: string;
  generation: number;
  publicKey: string;
  privateKey: string;
  /** Null for the present key. */
  expiresAt: number | null;
}

interface Bucketed {
  topic: string;
  day: string;
  crowd: string;
}

export interface ReportTables {
  reportTopics: TopicRow;
  reportKeys: KeyRow;
  /** `settings` is a Destination, as JSON text. */
  outboxDestinations: { url: string; settings: string };
  outboxEnvelopes: { seq: number; url: string; envelope: Uint8Array | null; expiresAt: number };
  /** It has `json` if it was opened, and else stays `sealed`. */
  analyzerReports: Bucketed & {
    seq: number;
    mark: string;
    json: string | null;
    sealed: Uint8Array | null;
    expiresAt: number | null;
  };
  analyzerCounts: Bucketed & { json: string; count: number };
  analyzerReleases: Bucketed & { release: string; count: number };
}

export const { statement, bulk } = statementsOn<ReportTables>();

export const migrations: Migration[] = [
  {
    name: 'reports-1',
    breaking: false,
    steps: ({ builder: { schema }, types, storedByKey }) => {
      const bucketed = (table: string) =>
        schema
          .createTable(table)
          .addColumn('topic', types.text, required)
          .addColumn('day', types.text, required)
          .addColumn('crowd', types.text, required);
      const countsBy = (table: string, column: string) =>
        bucketed(table)
          .addColumn(column, types.text, required)
          .addColumn('count', types.integer, required)
          .addPrimaryKeyConstraint(`${table}Key`, ['topic', 'day', 'crowd', column])
          .modifyEnd(storedByKey);

      return [
        schema
          .createTable('reportTopics')
          .addColumn('name', types.text, (column) => column.primaryKey())
          .addColumn('shuffler', types.text)
          .addColumn('analyzer', types.text)
          .addColumn('scheduledAt', types.integer, required)
          .addColumn('counted', types.integer, required)
          .addColumn('setAside', types.integer, required)
          .modifyEnd(storedByKey),
        schema
          .createTable('reportKeys')
          .addColumn('role', types.text, required)
          .addColumn('generation', types.integer, required)
          .addColumn('publicKey', types.text, required)
          .addColumn('privateKey', types.text, required)
          .addColumn('expiresAt', types.integer)
          .addPrimaryKeyConstraint('reportKeysKey', ['role', 'generation'])
          .modifyEnd(storedByKey),

        schema
          .createTable('outboxDestinations')
          .addColumn('url', types.text, (column) => column.primaryKey())
          .addColumn('settings', types.text, required)
          .modifyEnd(storedByKey),
        schema
          .createTable('outboxEnvelopes')
          .addColumn('seq', types.lastingSequenceKey)
          .addColumn('url', types.text, required)
          .addColumn('envelope', types.bytes, required)
          .addColumn('expiresAt', types.integer, required),
        schema.createIndex('outboxEnvelopesByUrl').on('outboxEnvelopes').columns(['url', 'seq']),

        bucketed('analyzerReports')
          .addColumn('seq', types.sequenceKey)
          .addColumn('mark', types.text, (column) => column.notNull().unique())
          .addColumn('json', types.text)
          .addColumn('sealed', types.bytes)
          .addColumn('expiresAt', types.integer),
        schema
          .createIndex('analyzerReportsByExpiry')
          .on('analyzerReports')
          .column('expiresAt')
          .where('expiresAt', 'is not', null),
        schema.createIndex('analyzerReportsByTopic').on('analyzerReports').columns(['topic', 'seq']),
        countsBy('analyzerCounts', 'json'),
        countsBy('analyzerReleases', 'release'),
      ];
    },
  },
];
