import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { packsOf, sha256, tablesInUse } from '../support/content.js';
import { range } from '../support/helpers.js';
import { startActor } from '../support/processes.js';
import { onEachDatabase } from '../support/targets.js';

/** Its blobs are made of a few shared parts, so that puts keep reusing chunks that others are collecting. */
async function churn({ waybill: { blobs }, say, require }) {
  const { createCipheriv, createHash, randomBytes, randomInt } = require('node:crypto');
  const part = (n) =>
    createCipheriv('aes-256-ctr', Buffer.alloc(32, n), Buffer.alloc(16)).update(Buffer.alloc(400_000));
  const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
  const mine = [];
  async function step() {
    const bytes = Buffer.concat([...Array.from({ length: randomInt(4) }, () => part(randomInt(24))), randomBytes(16)]);
    const blob = { id: (await blobs.put(bytes)).id, digest: digest(bytes) };
    say('put', blob);
    mine.push(blob);
    const [one] = mine.splice(randomInt(mine.length), 1);
    if (digest(await blobs.bytes(one.id)) !== one.digest) say('wrong', one.id);
    if (mine.length < 2) return mine.push(one);
    say('deleting', one.id);
    await blobs.delete(one.id);
    await blobs.gc();
  }
  for (;;) await step().catch((error) => say('failed', error.code));
}

onEachDatabase((newPlace) => {
  test('with processes putting, reading, deleting and collecting, killed and paused, no blob is lost', async () => {
    const place = newPlace();
    const { blobs } = await place.open();
    const actors = range(3).map(() => startActor(place, churn));
    const all = [...actors];
    for (const round of range(Number(process.env.ROUNDS ?? 8))) {
      const index = round % actors.length;
      const actor = actors[index];
      await actor.until('put', actor.said('put').length + 6);
      await sleep(Math.random() * 30);
      actor.kill('SIGSTOP');
      await sleep(Math.random() * 300);
      actor.kill(round % 2 ? 'SIGCONT' : 'SIGKILL');
      if (round % 2) continue;
      actors[index] = startActor(place, churn);
      all.push(actors[index]);
    }
    for (const actor of actors) actor.kill();
    await Promise.all(all.map(({ exited }) => exited));

    const said = (event) => all.flatMap((actor) => actor.said(event));
    expect([said('wrong'), said('failed'), said('error')]).toEqual([[], [], []]);
    const deleted = new Set(said('deleting'));
    const kept = said('put').filter(({ id }) => !deleted.has(id));
    expect([kept.length > 0, deleted.size > 10]).toEqual([true, true]);
    await blobs.gc();
    for (const { id, digest } of kept) expect(sha256(await blobs.bytes(id))).toBe(digest);
    expect((await blobs.verify()).damaged).toEqual([]);

    for (const { id } of await Array.fromAsync(blobs.list())) await blobs.delete(id);
    const later = await place.open({ clock: new ManualClock(Date.now() + 25 * 3_600_000) });
    await expect.poll(() => later.blobs.gc().then(() => packsOf(place)), { interval: 200 }).toEqual([]);
    await expect.poll(() => later.blobs.gc().then(() => tablesInUse(place)), { interval: 1000 }).toEqual([]);
  }, 600_000);
});
