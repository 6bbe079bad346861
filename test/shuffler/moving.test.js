import { expect, test } from 'vitest';
import { cli } from '../support/processes.js';
import { startEndpoint, startShuffler } from '../support/reports.js';
import { has, PostgresPlace, SqlitePlace } from '../support/targets.js';

test.skipIf(!has.postgres)("a backup has a shuffler's topics and keys, and none of its waiting reports", async () => {
  const [place, restored, endpoint] = [new PostgresPlace(), new SqlitePlace(), await startEndpoint()];
  const before = await startShuffler(place, { to: endpoint.to });
  await before.fill(4);
  expect(await cli(place, ['backup', restored.url])).toMatchObject({ code: 0 });
  await before.waybill.close();

  const after = await startShuffler(restored, {}, undefined, before.clock);
  expect(after.keys.shuffler).toBe(before.keys.shuffler);
  await after.fill(3);
  await after.release(3);
});
