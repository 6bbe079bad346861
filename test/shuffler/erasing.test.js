import { createDecipheriv } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { envelopeOf, fakeReport } from '../support/envelopes.js';
import { range } from '../support/helpers.js';
import { connectToHold, day, startEndpoint, startShuffler, topic } from '../support/reports.js';
import { onEachDatabase, SqlitePlace } from '../support/targets.js';

/** Closing a file in this process drops SQLite's locks on it, which matters only to other processes. */
function countOnDisk(place, secrets) {
  const files = Buffer.concat(readdirSync(place.url).map((name) => readFileSync(join(place.url, name))));
  return secrets.filter((secret) => files.includes(secret)).length;
}

test("released and disposed reports can't be recovered from the SQLite files", async () => {
  const [place, endpoint] = [new SqlitePlace(), await startEndpoint()];
  const { shuffler, keys, release, clock, fill } = await startShuffler(place, { to: endpoint.to, threshold: 20 });
  // Many buckets of mixed sizes make SQLite move rows between pages.
  const reports = range(1200).map((n) =>
    fakeReport({ topic, day, crowd: n % 2 ? `large ${n % 40}` : `small ${n % 300}` }, [116, 308, 1076][n % 3]),
  );
  for (const n of range(12))
    await shuffler.submit(await envelopeOf(reports.slice(n * 100, n * 100 + 100), keys.shuffler));

  const sql = await connectToHold(place);
  const lots = await sql('select crowd, secret from shuffler_lots join shuffler_piles on id = pile');
  const keysOf = (kind) => lots.filter(({ crowd }) => crowd.startsWith(kind)).map(({ secret }) => secret.subarray(-16));
  const onDisk = (secrets) => countOnDisk(place, secrets);
  const [stored] = await sql(
    'select position, body, secret from shuffler_reports join shuffler_lots using (pile) limit 1',
  );
  const unmasked = createDecipheriv('aes-128-cfb', stored.secret.subarray(-16), stored.position).update(stored.body);
  expect(reports.some(({ body }) => body.equals(unmasked))).toBe(true);
  expect([onDisk([unmasked.subarray(0, 16)]), onDisk(keysOf('large')), onDisk(keysOf('small'))]).toEqual([0, 20, 150]);

  await release(600);
  await clock.tickUntil(() => onDisk(keysOf('large')) === 0);
  expect(onDisk(keysOf('small'))).toBe(150);

  await clock.advance('4d');
  await fill(10, { crowd: 'still waiting' });
  await clock.advance('1d');
  await clock.tickUntil(async () => (await sql('select pile from shuffler_lots')).length === 1);
  await clock.tickUntil(() => onDisk(keysOf('small')) === 0);
  expect(await (await place.connect())('select * from jobs')).toEqual([]);
});

test('a release is erased when it ends, however long the next one waits', async () => {
  const [place, { to }] = [new SqlitePlace(), await startEndpoint()];
  const { fill, clock } = await startShuffler(place, { to, bucketPause: '1d' });
  await Promise.all([fill(3, { crowd: 'a' }), fill(3, { crowd: 'b' })]);
  const lots = await (await connectToHold(place))('select secret from shuffler_lots');
  const keys = lots.map(({ secret }) => secret.subarray(-16));
  await clock.advance('1h');
  await clock.tickUntil(() => countOnDisk(place, keys) === 1);
});

onEachDatabase((createPlace) => {
  test('a removal that was cut short is finished by the node, or before its topic is declared again', async () => {
    const [place, { to }] = [createPlace(), await startEndpoint()];
    const { waybill, shuffler, fill, clock } = await startShuffler(place, { to });
    await shuffler.configure('again', { to });
    await Promise.all([fill(2), fill(1, { topic: 'again' })]);
    const [main, sql] = [await place.connect(), await connectToHold(place)];
    const held = async () => (await sql('select pile from shuffler_reports')).length;
    await waybill.close();
    // This is what a kill after the first commit of remove() leaves.
    const mark = `'{"removedAt":${clock.now()},' || substr(shuffler, 2)`;
    await main(`update report_topics set shuffler = ${mark}`);

    const next = (await place.open({ clock, lease: '1d' })).shuffler;
    expect(await next.topics()).toEqual([]);
    await next.configure('again', { to });
    expect(await held()).toBe(2);
    await clock.advance('1m');
    await clock.tickUntil(async () => (await held()) === 0);
    await clock.tickUntil(async () => (await main('select name from report_topics')).length === 1);
    expect(place.errors).toEqual([]);
  });
});
