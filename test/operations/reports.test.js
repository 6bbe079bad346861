import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { backup } from '../../dist/operations/backup.js';
import { copy } from '../../dist/operations/copy.js';
import { startEndpoint, startShuffler } from '../support/reports.js';
import { has, onEachDatabase, PostgresPlace, SqlitePlace } from '../support/targets.js';
import { storageOf } from '../support/whole-node.js';

async function holdingReports(place) {
  const endpoint = await startEndpoint();
  const config = { to: endpoint.to };
  const first = await startShuffler(place, config);
  const reports = await first.fill(5);

  async function expectToBeReleasedBy(other) {
    await (await startShuffler(other, config)).release(5);
    expect(endpoint.reports().sort()).toEqual(reports.sort());
  }
  return { ...first, config, expectToBeReleasedBy };
}

onEachDatabase((newPlace) => {
  test("a backup has the shuffler's key, and its waiting reports only if asked", async () => {
    const [place, without, whole] = [newPlace(), new SqlitePlace(), new SqlitePlace()];
    const { keys, config, expectToBeReleasedBy } = await holdingReports(place);
    await backup(storageOf(place), storageOf(without));
    await backup(storageOf(place), storageOf(whole), { reports: true });

    expect(existsSync(join(without.url, 'shuffler.db'))).toBe(false);
    const restored = await startShuffler(without, config);
    expect(restored.keys.shuffler).toBe(keys.shuffler);
    await expectToBeReleasedBy(whole);
    await restored.fill(3);
    await restored.release(3);
  });
});

test.skipIf(!has.postgres)('a copy moves the waiting reports, there and back', async () => {
  const [first, second, third] = [new SqlitePlace(), new PostgresPlace(), new SqlitePlace()];
  const { waybill, expectToBeReleasedBy } = await holdingReports(first);
  await waybill.close();
  await copy(storageOf(first), storageOf(second));
  await copy(storageOf(second), storageOf(third));
  await expectToBeReleasedBy(third);
});
