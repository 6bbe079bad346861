import { expect, test } from 'vitest';
import { ManualClock } from '../support/clock.js';
import { failure, range } from '../support/helpers.js';
import { startActor } from '../support/processes.js';
import { onEachTarget } from '../support/targets.js';

onEachTarget((newPlace) => {
  test('an election has one holder, tokens only rise, and a stale holder can do nothing', async () => {
    const place = newPlace();
    const clients = await Promise.all(range(3).map(() => place.open()));
    const tries = await Promise.all([...clients, ...clients].map(({ elections }) => elections.try('cleanup')));
    const [first, ...others] = tries.filter(Boolean);
    expect(others).toEqual([]);
    const { elections, checksums } = clients[0];
    await checksums.set('runs', 'last', 'first', { fence: first });

    await first.resign();
    const second = await elections.try('cleanup');
    expect([first.signal.aborted, second.signal.aborted, second.token > first.token]).toEqual([true, false, true]);
    await first.resign();
    expect(await elections.try('cleanup')).toBeUndefined();
    await expect(checksums.set('runs', 'last', 'stale', { fence: first })).rejects.toEqual(failure('FENCED'));
    expect([await checksums.get('runs', 'last'), place.errors]).toEqual(['first', []]);
  });

  test('campaign waits for the holder to go, and can be called off', async () => {
    const place = newPlace();
    const [holder, rival] = [await place.open(), await place.open()];
    const first = await holder.elections.campaign('cleanup');
    const signal = AbortSignal.timeout(100);
    await expect(rival.elections.campaign('cleanup', { signal })).rejects.toEqual(failure('ABORTED'));

    const waiting = rival.elections.campaign('cleanup');
    await holder.close();
    expect([(await waiting).token > first.token, first.signal.aborted]).toEqual([true, true]);
    const cutShort = rival.elections.campaign('other', { for: '1h' }).then(() => rival.elections.campaign('other'));
    await expect.poll(() => rival.elections.try('cleanup')).toBeUndefined();
    await Promise.all([expect(cutShort).rejects.toEqual(failure('CLOSED')), rival.close()]);
  });

  test('a fixed term is not renewed, and outlasts its process', async () => {
    const clock = new ManualClock();
    const place = newPlace();
    const { elections } = await place.open({ clock });
    const first = await elections.try('digest', { for: '1h' });
    clock.advance(3_590_000);
    expect([first.signal.aborted, await elections.try('digest', { for: '1h' })]).toEqual([false, undefined]);
    clock.advance(10_000);
    expect(first.signal.aborted).toBe(true);
    expect((await elections.try('digest', { for: '1h' })).token).toBeGreaterThan(first.token);

    const script = async ({ waybill, say }) => say('won', !!(await waybill.elections.try('other', { for: '3650d' })));
    expect(await startActor(place, script).exited).toMatchObject({ code: 0, stdout: '["won",true]\n' });
    expect(await elections.try('other', { for: 1000 })).toBeUndefined();
  });

  test('a permit is stored hashed, is good only under its name, and expires after 60 s', async () => {
    const clock = new ManualClock();
    const place = newPlace();
    const waybill = await place.open({ clock });
    const permits = waybill.permits('download');
    const [secret, longer] = [await permits.issue({ docId: 7 }), await permits.issue(null, { ttl: '1h' })];
    const sql = await place.connect();
    expect(secret).toMatch(/^wbp_[\w-]{43}$/);
    expect(JSON.stringify(await sql('select * from permits'))).not.toContain(secret.slice(4));

    expect(await waybill.permits('upload').redeem(secret)).toBeUndefined();
    for (const wrong of [undefined, '', 'x\0\ud800', [secret]]) expect(await permits.read(wrong)).toBeUndefined();
    clock.advance(59_999);
    expect([await permits.read(secret), await permits.read(secret)]).toEqual([{ docId: 7 }, { docId: 7 }]);
    clock.advance(1);
    expect([await permits.read(secret), await permits.redeem(secret)]).toEqual([undefined, undefined]);
    await clock.tickUntil(async () => (await sql('select hash from permits')).length === 1);
    expect([await permits.revoke(longer), await permits.revoke(longer)]).toEqual([true, false]);
  });

  test('of many calls that redeem one permit, one wins', async () => {
    const place = newPlace();
    const all = (await Promise.all(range(3).map(() => place.open()))).map((waybill) => waybill.permits('once'));
    const secret = await all[0].issue('prize');
    const results = await Promise.all(range(30).map((n) => all[n % 3].redeem(secret)));
    expect(results.filter(Boolean)).toEqual(['prize']);
  });

  test("a checksum lasts 24 h, and a key's lasts afresh when it gets a new owner", async () => {
    const clock = new ManualClock();
    const { placement, checksums } = await newPlace().open({ clock });
    for (const [family, key] of [
      ['key', 'moved'],
      ['key', 'left'],
      ['other', 'moved'],
    ]) {
      await checksums.set(family, key, `${family} ${key}`);
    }
    clock.advance(86_399_000);
    await placement.join({ id: 'w1' });
    expect((await placement.assign('moved')).checksum).toBe('key moved');
    expect(await checksums.get('other', 'moved')).toBe('other moved');

    clock.advance(86_399_000);
    const left = [checksums.get('key', 'moved'), checksums.get('key', 'left'), checksums.get('other', 'moved')];
    expect(await Promise.all(left)).toEqual(['key moved', undefined, undefined]);
  });
});
