import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { range } from '../support/helpers.js';
import { contentOf } from '../support/links.js';
import { freePort } from '../support/ports.js';
import { startServer } from '../support/processes.js';
import { startProxy } from '../support/proxy.js';
import { has, PostgresPlace, SqlitePlace, temporaryFolder } from '../support/targets.js';

test.skipIf(!has.postgres)(
  'servers in a chain converge through kills, and proxies that cut and delay',
  async () => {
    let stormy = true;
    const weather = () => (!stormy ? undefined : Math.random() < 0.02 ? 'cut' : Math.random() < 0.2 ? 20 : undefined);
    const nodes = [];
    for (const place of [new SqlitePlace(), new PostgresPlace(), new SqlitePlace()]) {
      const [waybill, grpc, config] = [
        await place.open({ thread: false }),
        await freePort(),
        join(temporaryFolder(), 'config.json'),
      ];
      const { token } = await waybill.tokens.create({ name: 'next', allow: { read: ['**'], write: ['**'] } });
      const links = nodes
        .slice(-1)
        .map(({ proxy, token }) => ({ url: `grpc://127.0.0.1:${proxy.port}`, token, state: ['**'] }));
      writeFileSync(config, JSON.stringify({ grpc, http: false, links, replication: { digestInterval: 200 } }));
      const start = () => startServer(place, ['--config', config]);
      nodes.push({ waybill, token, start, server: await start(), proxy: await startProxy(grpc, weather) });
    }

    // Each write is made after the last has been acknowledged, and a millisecond later, so the last to a key must win.
    const model = {};
    async function writeMany(round) {
      for (const n of range(150)) {
        const { state } = nodes[Math.floor(Math.random() * 3)].waybill;
        const [key, kind] = [`k/${Math.floor(Math.random() * 60)}`, Math.floor(Math.random() * 5)];
        await (kind === 0 ? state.delete(key) : state.put(key, [round, n], { ttl: kind === 1 ? 50 : undefined }));
        if (kind > 1) model[key] = [round, n];
        else delete model[key];
        await sleep(3);
      }
    }
    for (const [round, node] of nodes.entries()) {
      const writing = writeMany(round);
      await sleep(200);
      node.server.kill();
      await node.server.exited;
      node.server = await node.start();
      await writing;
    }

    stormy = false;
    await expect
      .poll(() => Promise.all(nodes.map(({ waybill }) => contentOf(waybill))), { interval: 200, timeout: 50_000 })
      .toEqual([model, model, model]);
  },
  120_000,
);
