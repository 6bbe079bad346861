// The nodes of the story, the wires between them and the processes that run them.
import { join } from 'node:path';
import { open } from '../dist/index.js';
import { Actor } from './actor.js';
import { mountDisk } from './disk.js';
import { folderStore, postgresStore } from './stores.js';
import { prefixes, queueName, sharedState, threshold, topic } from './story.js';
import { layWire } from './wire.js';

/** Short enough for a pause to outlast the lease, and for an outage to fail calls. */
const timing = { lease: 2000, busyTimeout: 2000 };

/** `common` goes into every actor's script. What is given to `atEnd` is undone in reverse order. */
export async function buildWorld({ target, folder, common, atEnd, onCrash }) {
  const [siteDisk, hubDisk, vendorDisk] = ['site', 'hub', 'vendor'].map((name) => {
    const disk = mountDisk(join(folder, name));
    atEnd(disk.unmount);
    return disk;
  });
  const hub = target === 'postgres' ? await postgresStore(hubDisk, atEnd) : folderStore(hubDisk);
  const stores = { site: folderStore(siteDisk), hub, vendor: folderStore(vendorDisk) };

  const actors = {};
  const wires = { ...hub.wires };
  async function urlOf(name, server) {
    const wire = await layWire(() => actors[server].port);
    atEnd(wire.close);
    if (name) wires[name] = wire;
    return `grpc://127.0.0.1:${wire.port}`;
  }
  const { tokens, keys } = await configure(stores, await urlOf('hub to vendor', 'vendor'));
  const served = { options: { token: tokens.admin } };
  const toHub = { url: await urlOf('site to hub', 'hub'), token: tokens.site };

  const cast = {
    vendor: ['vendor.js', stores.vendor],
    hub: ['hub.js', hub],
    'worker-1': ['worker.js', hub],
    'worker-2': ['worker.js', hub, { url: hub.wiredUrl ?? hub.url }, { thread: false }],
    'worker-3': ['worker.js', served, { url: await urlOf('worker to hub', 'hub') }],
    site: ['site.js', stores.site, { hub: toHub, keys, day: new Date().toISOString().slice(0, 10) }],
  };
  for (const [name, [file, store, script, options]] of Object.entries(cast)) {
    const whole = { ...common, url: store.url, options: { ...timing, ...store.options, ...options }, ...script };
    actors[name] = Object.assign(new Actor(name, file, whole, onCrash), { store });
    atEnd(() => actors[name].kill());
  }
  return { stores, actors, wires, hubAccess: { url: await urlOf(undefined, 'hub'), token: tokens.admin } };
}

async function configure(stores, vendorUrl) {
  const nodes = await Promise.all(
    [stores.site, stores.hub, stores.vendor].map(({ url, options }) => open(url, { ...options, thread: false })),
  );
  const [site, hub, vendor] = nodes;
  await site.queue(queueName).configure({ keep: { done: 'forever' } });
  // Only faults fail a job or lose its worker, so none may end dead.
  const patient = { attempts: 1000, loneLosses: 1000, backoff: { delay: 50, max: 500 } };
  await hub.queue(queueName).configure({ sticky: true, keep: { done: '2s' }, ...patient });

  await vendor.analyzer.configure(topic);
  const { token } = await vendor.tokens.create({ name: 'hub', allow: { release: [topic] } });
  await hub.shuffler.configure(topic, { to: { url: vendorUrl, token }, threshold, batchSize: 2, every: 0 });
  const allow = { add: [queueName], report: [topic], read: [sharedState], write: [`${prefixes.up}**`] };
  const tokens = {
    site: (await hub.tokens.create({ name: 'site-7', allow })).token,
    admin: (await hub.tokens.create({ name: 'admin', admin: true })).token,
  };
  const keys = { shuffler: await hub.shuffler.publicKey(), analyzer: await vendor.analyzer.publicKey() };
  await Promise.all(nodes.map((node) => node.close()));
  return { tokens, keys };
}
