import { expect, test } from 'vitest';
import { failure, range, tally } from '../support/helpers.js';
import { onEachTarget } from '../support/targets.js';

const assignAll = (pool, count, options, prefix = 'doc') =>
  Promise.all(range(count).map((n) => pool.assign(`${prefix}-${n}`, options)));
const sharesOf = (assignments) => tally(assignments.map(({ worker }) => worker.id));

onEachTarget((newPlace) => {
  async function poolWith(...workers) {
    const place = newPlace();
    const { placement } = await place.open();
    const members = {};
    for (const worker of workers) {
      const options = typeof worker === 'string' ? { id: worker } : worker;
      members[options.id] = await placement.join(options);
    }
    return { place, placement, ...members };
  }

  test('a key gets one owner, whom everyone finds', async () => {
    const { place, placement, w1 } = await poolWith({ id: 'w1', url: 'http://w1:80' });
    const other = (await place.open()).placement;
    expect(await other.lookup('doc')).toBeUndefined();

    const assignment = await other.assign('doc');
    expect(assignment).toEqual({
      key: 'doc',
      worker: { id: 'w1', url: 'http://w1:80', group: 'default' },
      token: expect.any(Number),
    });
    await placement.join({ id: 'w2' });
    expect([await placement.assign('doc'), await placement.lookup('doc')]).toEqual([assignment, assignment]);
    expect([await other.check(assignment), await w1.keys()]).toEqual([true, ['doc']]);
    expect(await other.workers()).toMatchObject([
      { id: 'w1', keys: 1, available: true },
      { id: 'w2', keys: 0 },
    ]);
    expect(place.errors).toEqual([]);
  });

  test('clients that race for the same keys agree, and overfill nobody', async () => {
    const { place, placement } = await poolWith(...range(4).map((n) => ({ id: `w${n}`, capacity: 50 })));
    const clients = await Promise.all(range(3).map(() => place.open()));
    const race = async ({ placement }, turn) => {
      const owners = {};
      const keys = range(200).map((n) => `doc-${(n * [1, 7, 199][turn]) % 200}`);
      while (keys.length > 0) {
        for (const found of await Promise.all(keys.splice(0, 9).map((key) => placement.assign(key)))) {
          owners[found.key] = found;
        }
      }
      return owners;
    };
    const [first, ...rest] = await Promise.all(clients.map(race));

    expect(rest).toEqual([first, first]);
    expect((await placement.workers()).map(({ keys }) => keys)).toEqual([50, 50, 50, 50]);
    await expect(placement.assign('one more')).rejects.toEqual(failure('NO_WORKER', /capacity/));
  });

  test('with no worker available the error says why, and the other calls of that tick pass', async () => {
    const { placement } = await poolWith();
    await expect(placement.assign('doc')).rejects.toEqual(failure('NO_WORKER', /none has joined/));
    const worker = await placement.join({ id: 'w1', available: false });
    await expect(placement.pick()).rejects.toEqual(failure('NO_WORKER', /unavailable/));

    await worker.setAvailable(true);
    const calls = [placement.assign('a', { labels: { gpu: true } }), placement.assign('b')];
    expect(await Promise.allSettled(calls)).toMatchObject([
      { reason: failure('NO_WORKER', /gpu=true/) },
      { value: { key: 'b' } },
    ]);
  });

  test('an unavailable worker keeps its keys, and gets no new ones', async () => {
    const { placement, w1 } = await poolWith('w1');
    await placement.assign('old');
    await placement.join({ id: 'w2' });
    await w1.setAvailable(false);
    expect(sharesOf(await assignAll(placement, 10))).toEqual({ w2: 10 });
    expect((await placement.assign('old')).worker.id).toBe('w1');
  });

  test('choice follows keys held and load, and a full worker gets nothing unless all are full', async () => {
    const { placement, w1, w2 } = await poolWith('w1', 'w2');
    expect(sharesOf(await assignAll(placement, 20))).toEqual({ w1: 10, w2: 10 });
    await w1.setLoad(0.75);
    expect(sharesOf(await assignAll(placement, 80, undefined, 'b'))).toEqual({ w1: 10, w2: 70 });
    await w2.setLoad(1);
    expect(sharesOf(await assignAll(placement, 20, undefined, 'c'))).toEqual({ w1: 20 });
    await w1.setLoad(1);
    expect(sharesOf(await assignAll(placement, 60, undefined, 'd'))).toEqual({ w1: 50, w2: 10 });
  });

  test('keys that come together go to few workers, whose shares stay within a twentieth', async () => {
    const { placement } = await poolWith('w1', 'w2', 'w3', 'w4');
    await assignAll(placement, 4000);
    expect(Object.keys(sharesOf(await assignAll(placement, 40, undefined, 'b')))).toHaveLength(1);
    const held = (await placement.workers()).map(({ keys }) => keys);
    expect(Math.max(...held) / Math.min(...held)).toBeLessThan(1.051);
  });

  test('required labels must all match', async () => {
    const big = { id: 'big', labels: { gpu: 'a=1', ram: 64 } };
    const { placement } = await poolWith(big, { id: 'small', labels: { gpu: 'a=1' } }, 'plain');
    expect(sharesOf(await assignAll(placement, 6, { labels: big.labels }))).toEqual({ big: 6 });
    expect((await placement.pick({ labels: { ram: 64 } })).id).toBe('big');
    expect((await placement.workers())[0].labels).toEqual({ gpu: 'a=1', ram: '64' });
  });

  test('pick spreads its choices, and assigns nothing', async () => {
    const { placement } = await poolWith('w1', 'w2');
    const picks = await Promise.all(range(60).map(() => placement.pick()));
    expect(new Set(picks.map(({ id }) => id))).toEqual(new Set(['w1', 'w2']));
    expect((await placement.workers()).map(({ keys }) => keys)).toEqual([0, 0]);
  });

  test('prefer holds for a free key, and is refused for a worker that may not have it', async () => {
    const { placement } = await poolWith('w1', 'w2', { id: 'off', available: false }, { id: 'kept', group: 'large' });
    expect(sharesOf(await assignAll(placement, 5, { prefer: 'w2' }))).toEqual({ w2: 5 });
    expect((await placement.assign('doc-0', { prefer: 'w1' })).worker.id).toBe('w2');
    for (const [prefer, why] of Object.entries({ nobody: /unknown/, off: /unavailable/, kept: /kept for group/ })) {
      await expect(placement.assign('new', { prefer })).rejects.toEqual(failure('NO_WORKER', why));
    }
    expect(await placement.lookup('new')).toBeUndefined();
  });

  test('pools have separate workers and keys', async () => {
    const { placement } = await poolWith('w1');
    const models = placement.pool('models');
    await expect(models.assign('doc')).rejects.toEqual(failure('NO_WORKER', /'models'/));
    await models.join({ id: 'w1', url: 'other' });
    const assignment = await models.assign('doc');

    expect(assignment).toMatchObject({ pool: 'models', worker: { url: 'other' } });
    expect([await placement.lookup('doc'), await placement.check(assignment)]).toEqual([undefined, true]);
    expect(await placement.workers()).toMatchObject([{ id: 'w1', url: undefined }]);
  });

  test('workers fill the quotas in name order for each deployment, and a freed seat goes to the next', async () => {
    const { placement } = await poolWith({ id: 'named', group: 'large' });
    await placement.setQuotas({ small: 1, large: 2 });
    const join = (id, deployment) => placement.join({ id, deployment });
    const old = [await join('a'), await join('b'), await join('c'), await join('d')];
    expect(old.map(({ group }) => group)).toEqual(['large', 'large', 'small', 'default']);

    const next = await Promise.all(range(5).map((n) => join(`next-${n}`, 'v2')));
    expect(tally(next.map(({ group }) => group))).toEqual({ large: 2, small: 1, default: 2 });
    await old[2].leave();
    expect([(await join('e')).group, (await join('a')).group, old[3].group]).toEqual(['small', 'large', 'default']);
  });

  test('a key goes to its group, or with a warning to a worker that named none', async () => {
    const { place, placement, big } = await poolWith({ id: 'big', group: 'large' });
    await expect(placement.assign('plain')).rejects.toEqual(failure('NO_WORKER', /kept for a group/));
    await placement.join({ id: 'any' });
    for (const key of ['a', 'b']) await placement.setGroup(key, 'large');
    expect([await placement.groupOf('a'), await placement.groupOf('plain')]).toEqual(['large', undefined]);
    expect([(await placement.assign('a')).worker.id, place.errors]).toEqual(['big', []]);

    await big.setAvailable(false);
    expect((await placement.assign('b')).worker.id).toBe('any');
    await expect.poll(() => place.errors).toEqual([failure('NO_WORKER', /'large'.*stands in/)]);
    await placement.setGroup('b', null);
    expect(await placement.groupOf('b')).toBeUndefined();
  });

  test('any text is a key, and bad input is refused', async () => {
    const { placement, w1 } = await poolWith('w1');
    const keys = ['https://x/?a#b', '"\\{,}', 'NULL', '__proto__', '\n', '😀'.repeat(256)];
    for (const key of keys) expect((await placement.assign(key)).key).toBe(key);
    expect(await w1.keys()).toEqual(keys.toSorted());

    const bad = [
      ...['', 'a\0', '\ud800', 'x'.repeat(1025), 7].map((key) => () => placement.assign(key)),
      () => placement.join({}),
      () => placement.join({ id: 'w2', labels: ['gpu'] }),
      () => placement.setQuotas({ large: -1 }),
      () => placement.check({ key: 'a' }),
      () => w1.setLoad(50),
    ];
    for (const call of bad) await expect(call()).rejects.toEqual(failure('INVALID_ARGUMENT'));
  });
});
