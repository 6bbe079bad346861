import { describe, expect, test } from 'vitest';
import { backup } from '../../dist/operations/backup.js';
import { tally } from '../support/helpers.js';
import { contentOf, linkTo, SkewedClock } from '../support/links.js';
import { ServedPlace, SqlitePlace } from '../support/targets.js';
import { storageOf } from '../support/whole-node.js';

const inline = { thread: false };
/** By then the leases in the backup have run out. */
const later = { clock: new SkewedClock(20_000) };

/** A site and a hub, either of which can be backed up, and later lost and restored. */
async function startPair(cargo) {
  const [served, sitePlace] = [await ServedPlace.start(undefined, {}, inline), new SqlitePlace()];
  const { token } = served.server;
  const pair = { hub: served.node, site: await sitePlace.open(inline) };
  let link;

  pair.sync = async () => {
    link ??= await linkTo(pair.site, served, { token, ...cargo });
    await link.synced();
  };
  pair.cut = async () => {
    await link?.close();
    link = undefined;
  };
  pair.backUp = async (which) => {
    const saved = new SqlitePlace();
    await backup(storageOf(which === 'site' ? sitePlace : served.behind), storageOf(saved));
    return async function restore() {
      await pair.cut();
      await (which === 'site' ? pair.site.close() : served.server.close());
      Object.assign(served, which === 'hub' && { behind: saved, settings: { grpc: new URL(served.url).host } });
      pair[which] = await (which === 'site' ? saved.open(later) : served.restart(later).then(() => served.node));
    };
  };
  return pair;
}

describe.each([
  ['site', 'hub', 'forward', 'pull'],
  ['hub', 'site', 'pull', 'forward'],
])('a restored %s', (own, other, outwards, inwards) => {
  test('gets back the state that its peer holds, deletes too', async () => {
    const pair = await startPair();
    for (const key of ['changed', 'deleted', 'kept']) await pair[own].state.put(key, 'old');
    await pair.sync();
    const restore = await pair.backUp(own);

    await pair[own].state.put('changed', 'new');
    await pair[own].state.delete('deleted');
    await pair[other].state.put('theirs', 'new');
    await pair.sync();
    await restore();
    await pair[own].state.put('since', 'new');
    await pair.sync();

    const expected = { changed: 'new', kept: 'old', theirs: 'new', since: 'new' };
    expect([await contentOf(pair.site, '**'), await contentOf(pair.hub, '**')]).toEqual([expected, expected]);
  });

  // Jobs are named for where they stood at the backup. Those in `quick` end before the restore, and the rest after it.
  test.each([
    ['sends', own, other, outwards],
    ['receives', other, own, inwards],
  ])('that %s jobs loses none that its peer holds, and each ends once', async (_, sender, receiver, way) => {
    const queues = ['quick', 'slow'];
    const pair = await startPair({ [way]: queues });
    const runs = [];
    async function add(name) {
      for (const queue of queues) {
        await pair[sender].queue(queue).add(`${queue} ${name}`, { files: { note: Buffer.from(`${name} file`) } });
      }
    }
    async function workOff(name) {
      await pair.sync();
      const queue = pair[receiver].queue(name);
      const worker = queue.work(async ({ data, files }) => runs.push(data) && `${await files.note.bytes()}`);
      await queue.drained();
      await worker.close();
      await pair.sync();
    }

    await add('sent');
    await pair.sync();
    await pair.cut();
    await add('unsent');
    const restore = await pair.backUp(own);
    await add('unborn');
    await workOff('quick');
    await restore();
    await add('new');
    for (const queue of queues) await workOff(queue);

    const names = ['sent', 'unsent', 'unborn', 'new'];
    const expected = tally(queues.flatMap((queue) => names.map((name) => `${queue} ${name}`)));
    expect(tally(runs)).toEqual(expected);
    const known = names.filter((name) => sender !== own || name !== 'unborn');
    for (const queue of queues) {
      const outcomes = (await Array.fromAsync(pair[sender].queue(queue).list())).map(
        ({ state, result }) => `${state}: ${result}`,
      );
      expect(outcomes.sort()).toEqual(known.map((name) => `done: ${name} file`).sort());
    }
  });
});
