import { sql } from 'kysely';
import type { Params } from '../../db/statement.js';
import { sweep } from '../../db/sweep.js';
import type { Transaction } from '../../db/transaction.js';
import type { Probe } from '../../db/waiters.js';
import type { Claim, Trouble } from '../messages.js';
import { type ErrandRow, statement, topics } from '../tables.js';

// The process that wants a blob may not be the one that runs the link, so it leaves an errand for that one.

export interface Errand {
  claim: Claim;
  /** As in a SeekRequest, but for this node. Absent if the peer is to answer only for itself. */
  passed?: string[];
  /** The blob is here, and damaged. */
  mend?: boolean;
}

export interface ErrandResult {
  found: boolean;
  trouble?: Trouble;
}

/** An errand whose process has died is cleared after this long. */
const abandonedMs = 7 * 86_400_000;

const insertErrand = statement((db, $: Params<Omit<ErrandRow, 'result'>>) =>
  db.insertInto('errands').values({ id: $.id, connection: $.connection, errand: $.errand, expiresAt: $.expiresAt }),
);

const selectResult = statement((db, $: Params<{ id: string }>) =>
  db.selectFrom('errands').select('result').where('id', '=', $.id),
);

const selectPosted = statement((db, $: Params<{ connections: string[] }>, dialect) =>
  db.selectFrom('errands').select('connection').where(dialect.among('connection', $.connections)),
);

const takePosted = statement((db, $: Params<{ connection: string }>) =>
  db
    .updateTable('errands')
    .set({ connection: null })
    .where('connection', '=', $.connection)
    .returning(['id', 'errand']),
);

const setResult = statement((db, $: Params<{ id: string; result: string }>) =>
  db.updateTable('errands').set({ result: $.result }).where('id', '=', $.id),
);

const deleteErrand = statement((db, $: Params<{ id: string }>) => db.deleteFrom('errands').where('id', '=', $.id));

export const sweepErrands = sweep('errands', 'id', ({ now }) => sql`expires_at <= ${now}`);

export function postErrand(tx: Transaction, id: string, connection: string, errand: Errand): void {
  tx.run(insertErrand, { id, connection, errand: JSON.stringify(errand), expiresAt: tx.now + abandonedMs });
  tx.notify(topics.errandPosted);
}

export const connectionsWithErrands: Probe = async (tx, connections) =>
  (await tx.all(selectPosted, { connections })).map(({ connection }) => connection as string);

export async function takeErrands(tx: Transaction, connection: string): Promise<[id: string, errand: Errand][]> {
  return (await tx.all(takePosted, { connection })).map(({ id, errand }) => [id, JSON.parse(errand)]);
}

export function answerErrand(tx: Transaction, id: string, result: ErrandResult): void {
  tx.run(setResult, { id, result: JSON.stringify(result) });
  tx.notify(topics.errandDone(id));
}

export async function resultOfErrand(tx: Transaction, id: string): Promise<ErrandResult | undefined> {
  return JSON.parse((await tx.first(selectResult, { id }))?.result ?? 'null') ?? undefined;
}

export function withdrawErrand(tx: Transaction, id: string): void {
  tx.run(deleteErrand, { id });
}
