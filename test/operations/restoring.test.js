import { expect, test } from 'vitest';
import { backup } from '../../dist/operations/backup.js';
import { contentOf, linkTo, SkewedClock } from '../support/links.js';
import { ServedPlace, SqlitePlace } from '../support/targets.js';
import { storageOf } from '../support/whole-node.js';

const inline = { thread: false };
/** By then the leases in the backup have run out. */
const later = { clock: new SkewedClock(20_000) };

/** A site and a hub, either of which can be backed up, and later lost and restored. */
async function startPair() {
  const pair = { hub: await ServedPlace.start(undefined, {}, inline), sitePlace: new SqlitePlace() };
  const { token } = pair.hub.server;
  pair.site = await pair.sitePlace.open(inline);
  pair.sync = async () => {
    pair.link ??= await linkTo(pair.site, pair.hub, { token });
    await pair.link.synced();
  };

  pair.backUp = async (which) => {
    const saved = new SqlitePlace();
    await backup(storageOf(which === 'site' ? pair.sitePlace : pair.hub.behind), storageOf(saved));
    return async function restore() {
      await pair.link.close();
      pair.link = undefined;
      if (which === 'site') {
        await pair.site.close();
        pair.site = await saved.open(later);
      } else {
        Object.assign(pair.hub, { behind: saved, settings: { grpc: new URL(pair.hub.url).host } });
        await pair.hub.restart(later);
      }
    };
  };
  return pair;
}

test.each(['site', 'hub'])('a restored %s gets back the state that its peer holds, deletes too', async (which) => {
  const pair = await startPair();
  const [own, other] = [() => pair.site, () => pair.hub.node].map(
    (_, index, both) => both[which === 'site' ? index : 1 - index],
  );
  for (const key of ['changed', 'deleted', 'kept']) await own().state.put(key, 'old');
  await pair.sync();
  const restore = await pair.backUp(which);

  await own().state.put('changed', 'new');
  await own().state.delete('deleted');
  await other().state.put('theirs', 'new');
  await pair.sync();
  await restore();
  await own().state.put('since', 'new');
  await pair.sync();

  const expected = { changed: 'new', kept: 'old', theirs: 'new', since: 'new' };
  expect([await contentOf(own(), '**'), await contentOf(other(), '**')]).toEqual([expected, expected]);
});
