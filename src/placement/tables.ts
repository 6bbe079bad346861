import type { Migration } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';

export interface PlacementTables {
  /** One heartbeat for each client that holds anything. */
  clients: {
    id: number;
    owner: string;
    leaseMs: number;
    expiresAt: number;
    /** When an engine last found it late. */
    probedAt: number | null;
  };
}

export const { statement } = statementsOn<PlacementTables>();

export const migrations: Migration[] = [
  {
    name: 'placement-1',
    breaking: true,
    steps: ({ builder, types }) => [
      builder.schema
        .createTable('clients')
        .addColumn('id', types.integer, (column) => column.primaryKey())
        .addColumn('owner', types.text, (column) => column.notNull())
        .addColumn('leaseMs', types.integer, (column) => column.notNull())
        .addColumn('expiresAt', types.integer, (column) => column.notNull())
        .addColumn('probedAt', types.integer),
    ],
  },
];
