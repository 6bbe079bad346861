import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { aborted, failure, never, range } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

/** Joins, and keeps what `onAssign` is told in `owned`. */
async function joinAndRecord(placement, options) {
  const owned = new Map();
  const member = await placement.join({ onAssign: (key) => owned.set(key.key, key), ...options });
  const ownedKey = async (key) => {
    await expect.poll(() => owned.has(key)).toBe(true);
    return owned.get(key);
  };
  return Object.assign(member, { owned, ownedKey });
}

onEachTarget((newPlace) => {
  test('only the owner can release, and every new owner has a higher token', async () => {
    const { placement, checksums } = await newPlace().open();
    const [w1, w2] = [await joinAndRecord(placement, { id: 'w1' }), await placement.join({ id: 'w2' })];
    const first = await placement.assign('doc', { prefer: 'w1' });
    const owned = await w1.ownedKey('doc');
    expect([owned.token, owned.signal.aborted, await w2.release('doc')]).toEqual([first.token, false, false]);
    await checksums.set('key', 'doc', 'v1', { fence: owned });

    expect([await w1.release('doc'), owned.signal.aborted]).toEqual([true, true]);
    expect([await placement.lookup('doc'), await placement.check(first)]).toEqual([undefined, false]);
    await expect(checksums.set('key', 'doc', 'free', { fence: first })).rejects.toEqual(failure('FENCED', /'doc'/));

    let last = first;
    for (const _ of range(20)) {
      const next = await placement.assign('doc', { prefer: 'w1' });
      expect([next.token > last.token, next.checksum]).toEqual([true, 'v1']);
      await expect(checksums.set('key', 'doc', 'stale', { fence: last })).rejects.toEqual(failure('FENCED'));
      await w1.release('doc');
      last = next;
    }
    expect((await placement.workers())[0].keys).toBe(0);
  });

  test('leaving frees exactly its keys, after onRelease', async () => {
    const { placement } = await newPlace().open();
    const released = [];
    const onRelease = async ({ key, signal }) => released.push([key, signal.aborted, !!(await placement.lookup(key))]);
    const w1 = await placement.join({ id: 'w1', onRelease });
    await placement.join({ id: 'w2' });
    await placement.assign('mine', { prefer: 'w1' });
    const theirs = await placement.assign('theirs', { prefer: 'w2' });

    await w1[Symbol.asyncDispose]();
    expect(released).toEqual([['mine', false, true]]);
    expect([await placement.lookup('mine'), await placement.lookup('theirs')]).toEqual([undefined, theirs]);
    expect([await w1.keys(), await placement.workers()]).toMatchObject([[], [{ id: 'w2' }]]);
    await expect(w1.setLoad(0)).rejects.toEqual(failure('CLOSED'));
  });

  test('closing a Waybill lets onRelease write, and leaves', async () => {
    const place = newPlace();
    const [waybill, other] = [await place.open(), await place.open()];
    const onRelease = (owned) => waybill.checksums.set('key', owned.key, 'saved', { fence: owned });
    await waybill.placement.join({ id: 'w1', onRelease });
    await other.placement.assign('doc');
    await waybill.close();
    expect([await other.placement.workers(), await other.checksums.get('key', 'doc')]).toEqual([[], 'saved']);
    expect(place.errors).toEqual([]);
  });

  test('drain hands each key to a worker that suits it, once onRelease has finished', async () => {
    const { placement } = await newPlace().open();
    const saved = Promise.withResolvers();
    const onRelease = ({ key }) => key === 'slow' && saved.promise;
    const w1 = await joinAndRecord(placement, { id: 'w1', labels: { gpu: true }, onRelease, releaseTimeout: '1h' });
    await Promise.all(range(2500).map((n) => placement.assign(`doc-${n}`)));
    const slow = await placement.assign('slow', { labels: { gpu: true } });
    const plain = await placement.join({ id: 'plain' });
    const gpu = await joinAndRecord(placement, { id: 'gpu', labels: { gpu: true } });

    const drained = w1.drain();
    await expect.poll(async () => (await plain.keys()).length + (await gpu.keys()).length).toBe(2500);
    expect(Math.abs((await plain.keys()).length - 1250)).toBeLessThan(1250 * 0.03);
    expect(await placement.lookup('slow')).toEqual(slow);
    saved.resolve();
    await drained;
    expect((await gpu.ownedKey('slow')).token).toBeGreaterThan(slow.token);
    expect([await w1.keys(), [...w1.owned.values()].every(({ signal }) => signal.aborted)]).toEqual([[], true]);
  });

  test('an onRelease that hangs or throws holds up a handover only to its limit', async () => {
    const place = newPlace();
    const { placement } = await place.open();
    const onRelease = ({ key }) => (key === 'hangs' ? never() : Promise.reject(new Error('no disk')));
    const w1 = await placement.join({ id: 'w1', onRelease, releaseTimeout: 50 });
    for (const key of ['hangs', 'throws']) await placement.assign(key);
    const w2 = await placement.join({ id: 'w2' });
    await w1.drain();
    expect([await w2.keys(), place.errors]).toEqual([['hangs', 'throws'], [failure('HOOK_FAILED', /no disk/)]]);
  });

  test("changing a key's group hands it over", async () => {
    const place = newPlace();
    const [{ placement }, other] = [await place.open(), await place.open()];
    const steps = [];
    const onRelease = async () => steps.push(await sleep(50, 'released'));
    const w1 = await joinAndRecord(placement, { id: 'w1', onRelease });
    await placement.join({ id: 'big', group: 'large', onAssign: () => steps.push(w1.owned.get('doc').signal.aborted) });
    const before = await placement.assign('doc');
    await w1.ownedKey('doc');

    await other.placement.setGroup('doc', 'default');
    expect(await placement.check(before)).toBe(true);
    await other.placement.setGroup('doc', 'large');
    expect((await other.placement.lookup('doc')).worker).toMatchObject({ id: 'big', group: 'large' });
    await expect.poll(() => steps).toEqual(['released', true]);
  });

  test('a key that went to a stand-in, with a warning, moves when its group is set again', async () => {
    const place = newPlace();
    const { placement } = await place.open();
    await placement.join({ id: 'w1' });
    await placement.assign('doc');
    await placement.setGroup('doc', 'large');
    await expect.poll(() => place.errors).toEqual([failure('NO_WORKER', /'large'/)]);
    await placement.join({ id: 'big', group: 'large' });
    await placement.setGroup('doc', 'large');
    expect((await placement.lookup('doc')).worker.id).toBe('big');
  });

  test('a second close with a shorter grace hurries onRelease, and only one of two releases counts', async () => {
    const waybill = await newPlace().open();
    const onRelease = ({ key }) => key === 'hangs' && never();
    const w1 = await waybill.placement.join({ id: 'w1', onRelease, releaseTimeout: '1h' });
    for (const key of ['hangs', 'quick']) await waybill.placement.assign(key);
    expect((await Promise.all([w1.release('quick'), w1.release('quick')])).toSorted()).toEqual([false, true]);
    await Promise.all([waybill.close({ grace: '1h' }), sleep(50).then(() => waybill.close({ grace: 0 }))]);
  });

  test('joining again with the same id fences the old incarnation, which stays away', async () => {
    const place = newPlace();
    const [first, second] = [await place.open(), await place.open()];
    const old = await joinAndRecord(first.placement, { id: 'w1', url: 'old' });
    const before = await first.placement.assign('doc');
    const { signal } = await old.ownedKey('doc');

    const fresh = await second.placement.join({ id: 'w1', url: 'new' });
    expect([await second.placement.check(before), await fresh.keys()]).toEqual([false, []]);
    await aborted(signal);
    await expect.poll(() => place.errors).toEqual([failure('REPLACED')]);
    const after = await first.placement.assign('doc');
    await old.leave();
    expect([after.worker.url, after.token > before.token, await fresh.keys()]).toEqual(['new', true, ['doc']]);
  });

  test('a key that nobody asks for expires by setting', async () => {
    const clock = new ManualClock();
    const { placement } = await newPlace().open({ clock, lease: '1d' });
    const released = [];
    await placement.join({ id: 'w1', onRelease: ({ key }) => released.push([key, clock.now()]) });
    await placement.assign('idle');
    const busy = await placement.assign('busy');
    const start = clock.now();
    await placement.configure({ idleTimeout: '20s' });

    await clock.tickUntil(async () => (await placement.assign('busy')) && !(await placement.lookup('idle')));
    expect(released).toEqual([['idle', expect.toSatisfy((at) => at >= start + 20_000)]]);
    expect(await placement.check(busy)).toBe(true);
  });

  test('a member that has lost its lease has lost its keys, and rejoins as it was', async () => {
    const clock = new ManualClock();
    const place = newPlace();
    const { placement } = await place.open({ clock });
    const w1 = await joinAndRecord(placement, { id: 'w1' });
    await w1.setLoad(0.5);
    const before = await placement.assign('doc');
    const { signal } = await w1.ownedKey('doc');

    clock.advance(10_001);
    expect(await placement.lookup('doc')).toBeUndefined();
    await expect.poll(() => placement.workers()).toMatchObject([{ id: 'w1', keys: 0, load: 0.5 }]);
    expect(signal.reason).toEqual(failure('LEASE_LOST'));
    expect((await placement.assign('doc')).token).toBeGreaterThan(before.token);
  });

  test("a gone member's rows are cleared, and its keys' tokens still rise", async () => {
    const clock = new ManualClock();
    const place = newPlace();
    const { placement } = await place.open({ clock });
    const sql = await place.connect();
    const w1 = await placement.join({ id: 'w1' });
    const [before] = await Promise.all(range(1500).map((n) => placement.assign(`doc-${n}`)));
    await w1.leave();

    await clock.tickUntil(async () => (await sql('select id from members')).length === 0);
    clock.advance(86_400_001);
    await clock.tickUntil(async () => (await sql('select token from assignments')).length === 0);
    await placement.join({ id: 'w1' });
    expect((await placement.assign(before.key)).token).toBeGreaterThan(before.token);
  });
});
