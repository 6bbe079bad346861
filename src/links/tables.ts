import type { Generated } from 'kysely';
import { fromZero, type Migration, required } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';

/** A record for people and for other processes. No link relies on it to know what its peer has. */
export interface LinkRow {
  /** `out` and the URL, or `in`, the token's name and the other node's id. */
  id: string;
  /** The URL, or the token's name. */
  name: string;
  node: string | null;
  /** The number by which jobs know the other node. It follows that node to a new URL. */
  peer: number | null;
  /** The other node's. */
  role: number;
  /** JSON text: its `forward` and `pull`, its expressions, and for each channel its scope's id and, if it gives, its expressions. */
  queues: string;
  state: string;
  channels: string | null;
  /** The connection that holds it, and for one that came in, the other side's running link. */
  connection: string | null;
  instance: string | null;
  createdAt: number;
  lastSeenAt: number | null;
  bytesSent: number;
  bytesReceived: number;
  bytesSaved: number;
  /** This node's last change that the other side is known to have. */
  sentSeq: number;
  /** Calls of `synced` count `asked` up. The link then sets `answered` to it, or `refused` if it can't succeed. */
  asked: number;
  answered: number;
  refused: number;
  /** JSON text. */
  lastError: string | null;
}

export interface ErrandRow {
  id: string;
  /** The connection that is to run it, until that has taken it. */
  connection: string | null;
  /** JSON text, both of them. */
  errand: string;
  result: string | null;
  expiresAt: number;
}

interface LinkTables {
  links: LinkRow;
  errands: ErrandRow;
  /** Gives peers their numbers. Small ones leave a job's row room to be forwarded without moving. */
  peerNumbers: { peer: Generated<number>; node: string };
  /** The peers of links that have been forgotten, until all that waited for them has been cleared. */
  gonePeers: { peer: number; node: string };
}

export const { statement } = statementsOn<LinkTables>();

/** A dialling node pings after this long without a word, so that a long digest interval doesn't look like death. */
export const quietMs = 6000;
/** A connection whose record has been silent for this long is taken for dead. */
export const silenceMs = quietMs + 4000;

export const topics = {
  asked: 'link asked',
  answered: 'link answered',
  errandPosted: 'errand',
  errandDone: (id: string) => `errand:${id}`,
};

export const migrations: Migration[] = [
  {
    name: 'links-1',
    breaking: false,
    steps: ({ builder: { schema }, types, tuneForChurn }) => [
      schema
        .createTable('links')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('name', types.text, required)
        .addColumn('node', types.text)
        .addColumn('peer', types.integer)
        .addColumn('queues', types.text, required)
        .addColumn('state', types.text, required)
        .addColumn('channels', types.text)
        .addColumn('connection', types.text)
        .addColumn('instance', types.text)
        .addColumn('lastSeenAt', types.integer)
        .addColumn('lastError', types.text)
        .addColumn('role', types.integer, fromZero)
        .addColumn('createdAt', types.integer, fromZero)
        .addColumn('bytesSent', types.integer, fromZero)
        .addColumn('bytesReceived', types.integer, fromZero)
        .addColumn('bytesSaved', types.integer, fromZero)
        .addColumn('sentSeq', types.integer, fromZero)
        .addColumn('asked', types.integer, fromZero)
        .addColumn('answered', types.integer, fromZero)
        .addColumn('refused', types.integer, fromZero),

      schema
        .createTable('errands')
        .addColumn('id', types.text, (column) => column.primaryKey())
        .addColumn('connection', types.text)
        .addColumn('errand', types.text, required)
        .addColumn('result', types.text)
        .addColumn('expiresAt', types.integer, required),
      schema.createIndex('errandsPosted').on('errands').column('connection'),
      schema.createIndex('errandsExpiry').on('errands').column('expiresAt'),

      schema
        .createTable('gonePeers')
        .addColumn('peer', types.integer, required)
        .addColumn('node', types.text, required),

      schema
        .createTable('peerNumbers')
        .addColumn('peer', types.lastingSequenceKey)
        .addColumn('node', types.text, required),

      ...['links', 'errands'].flatMap(tuneForChurn),
    ],
  },
];
