import { expect, onTestFinished, test, vi } from 'vitest';
import { sqliteDialect } from '../../dist/db/sqlite/dialect.js';
import { Transaction } from '../../dist/db/transaction.js';
import { monitored } from '../support/monitor.js';

test.each([
  ['waiting', '(route,rank'],
  ['delayed', 'run_at>?'],
  ['blocked', 'run_at>?'],
  ['cancelled', 'finished_at>?'],
])('a page of %s jobs is sought by its cursor, with no sort and no reading up from the first', async (state, seek) => {
  const { place, node, ask } = await monitored();
  const queue = node.queue('jobs');
  await queue.cancel(await queue.add(1));
  await queue.add(2, { after: [await queue.add(3), await queue.add(4, { delay: '1d' })] });
  const { mock } = vi.spyOn(Transaction.prototype, 'all');
  onTestFinished(() => vi.restoreAllMocks());
  await Array.fromAsync(queue.list({ state }));
  await ask('SearchJobs', { queue: 'jobs', state, text: 'absent', take: 1 });
  await ask('Survey');

  const texts = new Set(mock.calls.map(([statement]) => statement.compile(sqliteDialect()).sql));
  const pages = [...texts].filter((text) => text.includes(`state = '${state}'`) && /\) [<>]=? \(/.test(text));
  expect(pages.length).toBeGreaterThanOrEqual(3);
  const sql = await place.connect();
  for (const text of pages) {
    const plan = (await sql(`explain query plan ${text.replaceAll('?', '1')}`)).map(({ detail }) => detail).join('\n');
    expect(plan, text).toContain(seek);
    expect(plan, text).not.toContain('TEMP B-TREE');
  }
});
