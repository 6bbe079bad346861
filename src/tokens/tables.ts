import { type Migration, required } from '../db/migrate.js';
import { statementsOn } from '../db/statement.js';

export interface TokenRow {
  name: string;
  hash: string;
  /** JSON text: `admin` and `allow`. */
  rights: string;
  issuedAt: number;
}

export const { statement } = statementsOn<{ tokens: TokenRow }>();

export const migrations: Migration[] = [
  {
    name: 'tokens-1',
    breaking: false,
    steps: ({ builder, types }) => [
      builder.schema
        .createTable('tokens')
        .addColumn('name', types.text, (column) => column.primaryKey())
        .addColumn('hash', types.text, (column) => column.notNull().unique())
        .addColumn('rights', types.text, required)
        .addColumn('issuedAt', types.integer, required),
    ],
  },
];
