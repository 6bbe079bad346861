import { createDecipheriv } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { envelopeOf, fakeReport } from '../support/envelopes.js';
import { range } from '../support/helpers.js';
import { connectToHold, day, startEndpoint, startShuffler, topic } from '../support/reports.js';
import { SqlitePlace } from '../support/targets.js';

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
  // Closing a file in this process would drop SQLite's locks on it, which matters only to other processes.
  const onDisk = (secrets) => {
    const files = Buffer.concat(readdirSync(place.url).map((name) => readFileSync(join(place.url, name))));
    return secrets.filter((secret) => files.includes(secret)).length;
  };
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
