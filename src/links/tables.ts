import { type Migration, required } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';

/** A record for people and for other processes. No link relies on it to know what its peer has. */
export interface LinkRow {
  /** `out` and the URL, or `in`, the token's name and the other node's id. */
  id: string;
  /** The URL, or the token's name. */
  name: string;
  node: string | null;
  /** JSON text: its expressions, and for each channel its scope's id and, if it gives, its expressions. */
  state: string;
  channels: string | null;
  /** The connection that holds it, and for one that came in, the other side's running link. */
  connection: string | null;
  instance: string | null;
  createdAt: number;
  lastSeenAt: number | null;
  bytesSent: number;
  bytesReceived: number;
  /** This node's last change that the other side is known to have. */
  sentSeq: number;
  /** Calls of `synced` count `asked` up. The link then sets `answered` to it, or `refused` if it can't succeed. */
  asked: number;
  answered: number;
  refused: number;
  /** JSON text. */
  lastError: string | null;
}

export const { statement } = statementsOn<{ links: LinkRow }>();

/** A dialling node pings after this long without a word, so that a long digest interval doesn't look like death. */
export const quietMs = 6000;
/** A connection whose record has been silent for this long is taken for dead. */
export const silenceMs = quietMs + 4000;

export const topics = { asked: 'link asked', answered: 'link answered' };

export const migrations: Migration[] = [
  {
    name: 'links-1',
    breaking: false,
    steps: ({ builder: { schema }, types, tuneForChurn }) => [
      ['createdAt', 'bytesSent', 'bytesReceived', 'sentSeq', 'asked', 'answered', 'refused'].reduce(
        (table, name) => table.addColumn(name, types.integer, (column) => column.notNull().defaultTo(0)),
        schema
          .createTable('links')
          .addColumn('id', types.text, (column) => column.primaryKey())
          .addColumn('name', types.text, required)
          .addColumn('node', types.text)
          .addColumn('state', types.text, required)
          .addColumn('channels', types.text)
          .addColumn('connection', types.text)
          .addColumn('instance', types.text)
          .addColumn('lastSeenAt', types.integer)
          .addColumn<string>('lastError', types.text),
      ),
      ...tuneForChurn('links'),
    ],
  },
];
