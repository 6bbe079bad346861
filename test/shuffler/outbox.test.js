import { expect, onTestFinished, test } from 'vitest';
import { serve } from '../../dist/server/index.js';
import { ManualClock } from '../support/clock.js';
import { failure, range } from '../support/helpers.js';
import { freePort } from '../support/ports.js';
import { startShuffler, topic } from '../support/reports.js';
import { anyPorts, onEachTarget, SqlitePlace } from '../support/targets.js';

const nowhere = { url: 'http://127.0.0.1:9' };

async function startHub(config) {
  const hub = await startShuffler(new SqlitePlace(), { to: nowhere, threshold: 1, every: '1000d', ...config });
  hub.listen = async (settings) => {
    const server = await serve(hub.waybill, { ...anyPorts, ...settings });
    onTestFinished(server.close);
    return server;
  };
  return hub;
}

onEachTarget((createPlace) => {
  test('envelopes wait offline, and are sent once the shuffler is there', async () => {
    const [hub, port, clock] = [await startHub({ public: true }), await freePort(), new ManualClock()];
    const outbox = (await createPlace().open({ clock })).outbox(`grpc://127.0.0.1:${port}`);
    await Promise.all(range(20).map(async () => outbox.add(await hub.seal({}))));
    await expect(outbox.add(Buffer.from('plain'))).rejects.toEqual(failure('INVALID_ARGUMENT'));
    await expect(outbox.drained({ timeout: 20 })).rejects.toEqual(failure('TIMEOUT'));
    expect(await outbox.pending()).toBe(20);

    const drained = outbox.drained();
    await hub.listen({ grpc: `127.0.0.1:${port}` });
    await clock.tickUntil(async () => (await outbox.pending()) === 0);
    await drained;
    expect((await hub.status()).waiting).toBe(20);
  });
});

test('the outbox outlasts a restart, drops only what can never be taken, and holds nothing up', async () => {
  const [hub, port, clock, place] = [await startHub(), await freePort(), new ManualClock(), new SqlitePlace()];
  const { token } = await hub.waybill.tokens.create({ name: 'site', allow: { report: ['app/*'] } });
  const url = `http://127.0.0.1:${port}`;
  const before = await place.open({ clock });
  for (const report of [{ topic: 'app/later' }, { topic: 'denied' }, { day: '2020-01-01' }, {}]) {
    await before.outbox(url, { token }).add(await hub.seal(report));
  }
  await before.close();

  await hub.listen({ http: `127.0.0.1:${port}` });
  const outbox = (await place.open({ clock })).outbox(url);
  await clock.tickUntil(async () => (await outbox.pending()) === 2);
  expect((await hub.status()).waiting).toBe(1);
  expect(place.errors).toContainEqual(failure('INVALID_ARGUMENT', /dropped from the outbox.*sender's clock/));
  expect(place.errors).toContainEqual(failure('NOT_FOUND', /stays in the outbox.*app\/later/));

  for (const name of ['app/later', 'denied']) await hub.shuffler.configure(name, { to: nowhere });
  await clock.tickUntil(async () => (await outbox.pending()) === 1);
  await clock.advance('32d');
  await clock.tickUntil(async () => (await outbox.pending()) === 0);
  expect(place.errors).toContainEqual(failure('EXPIRED', /dropped from the outbox.*report on 'denied'/));
  expect((await hub.status(topic)).waiting).toBe(1);
});
