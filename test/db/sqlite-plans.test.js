import { expect, onTestFinished, test, vi } from 'vitest';
import { sqliteDialect } from '../../dist/db/sqlite/dialect.js';
import { Transaction } from '../../dist/db/transaction.js';
import { collect } from '../support/helpers.js';
import { monitored } from '../support/monitor.js';

test('a page of waiting jobs is sought by its whole cursor, not read up to from the first job', async () => {
  const { place, node, ask } = await monitored();
  await node.queue('jobs').add(1);
  const { mock } = vi.spyOn(Transaction.prototype, 'all');
  onTestFinished(() => vi.restoreAllMocks());
  await collect(node.queue('jobs').list({ state: 'waiting' }));
  await ask('SearchJobs', { queue: 'jobs', state: 'waiting', text: 'absent', take: 1 });
  await ask('Survey');

  const texts = new Set(mock.calls.map(([statement]) => statement.compile(sqliteDialect()).sql));
  const seeks = [...texts].filter((text) => /\("?route"?, "?rank/.test(text));
  expect(seeks).toHaveLength(4);
  const sql = await place.connect();
  for (const text of seeks) {
    const plan = await sql(`explain query plan ${text.replaceAll('?', '1')}`);
    expect(plan.map(({ detail }) => detail).join('\n'), text).toContain('(route,rank');
  }
});
