import type { ColumnDefinitionBuilder, Compilable, RawBuilder } from 'kysely';
import { WaybillError } from '../support/errors.js';
import type { Transactor } from './database.js';
import type { Dialect } from './dialect.js';
import { type Params, rawStatement, statementsOn } from './statement.js';
import type { Transaction } from './transaction.js';

type Step = Compilable | RawBuilder<unknown>;

/** One forward-only change of the schema. */
export interface Migration {
  name: string;
  /** Code that doesn't know a breaking migration refuses the database. Other unknown ones are fine. */
  breaking: boolean;
  steps(dialect: Dialect): Step[];
}

export const required = (column: ColumnDefinitionBuilder) => column.notNull();
export const fromZero = (column: ColumnDefinitionBuilder) => column.notNull().defaultTo(0);

interface Applied {
  name: string;
  breaking: number;
  appliedAt: number;
}

const { statement } = statementsOn<{ migrations: Applied }>();

const lockMigrations = rawStatement((dialect) => dialect.lockMigrations);
const findLedger = rawStatement((dialect) => dialect.findTable('migrations'));
const selectApplied = statement((db) => db.selectFrom('migrations').select(['name', 'breaking']));
const insertApplied = statement((db, $: Params<Applied>) =>
  db.insertInto('migrations').values({ name: $.name, breaking: $.breaking, appliedAt: $.appliedAt }),
);

export const ledger: Migration = {
  name: 'ledger',
  breaking: true,
  steps: ({ builder, types, foundation }) => [
    ...foundation,
    builder.schema
      .createTable('migrations')
      .addColumn('name', types.text, (column) => column.primaryKey())
      .addColumn('breaking', 'integer', required)
      .addColumn('appliedAt', types.integer, required),
  ],
};

/** Brings the schema up to date in one transaction, or with `apply` false only checks that it is. */
export async function migrate(db: Transactor, migrations: Migration[], apply: boolean): Promise<void> {
  const known = [ledger, ...migrations];
  if ((await db.read((tx) => findPending(tx, known))).length === 0) return;
  if (!apply) {
    throw new WaybillError(
      'INCOMPATIBLE_DATABASE',
      "The database lacks this version's tables. Open it once with { migrate: true }, as a user that may create them.",
    );
  }

  await db.write(async (tx) => {
    tx.run(lockMigrations, {});
    for (const { name, breaking, steps } of await findPending(tx, known)) {
      for (const step of steps(db.dialect)) tx.run({ compile: ({ builder }) => step.compile(builder) }, {});
      tx.run(insertApplied, { name, breaking: Number(breaking), appliedAt: tx.now });
    }
  });
}

/** Refuses a database that Waybill has never opened. */
export async function demandData(db: Transactor): Promise<void> {
  if (await db.read((tx) => tx.first(findLedger, {}))) return;
  throw new WaybillError('NOT_FOUND', 'There is no Waybill data in this database. Check the URL and the schema.');
}

/** None, if Waybill has never opened this database. */
export async function findApplied(tx: Transaction): Promise<Omit<Applied, 'appliedAt'>[]> {
  return (await tx.first(findLedger, {})) ? tx.all(selectApplied, {}) : [];
}

async function findPending(tx: Transaction, known: Migration[]): Promise<Migration[]> {
  const applied = await findApplied(tx);
  const alien = applied.find(({ name, breaking }) => breaking && !known.some((ours) => ours.name === name));
  if (alien) {
    throw new WaybillError(
      'INCOMPATIBLE_DATABASE',
      `A newer version of Waybill has changed this database (migration '${alien.name}'). Upgrade Waybill to open it.`,
    );
  }
  return known.filter(({ name }) => !applied.some((done) => done.name === name));
}
