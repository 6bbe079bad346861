import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { expect, onTestFinished, test } from 'vitest';
import { noise, sha256 } from '../support/content.js';
import { failure } from '../support/helpers.js';
import { linkTo } from '../support/links.js';
import { startHub, startSite, visit } from '../support/nodes.js';

const model = noise(1, 1000);
const read = async (node) => sha256(await (await node.state.entry('model')).files.f.bytes());
const idOf = async (place) => (await (await place.connect())('select id from state_node'))[0].id;
const signpostsAt = async (node) =>
  (await Array.fromAsync(node.links.blobs()))[0].signposts.map(({ node }) => node).sort();

/** Two servers write one file to one key. The hub has visited each, so it knows their URLs, and lacks the file. */
async function readerBehindHub() {
  const [hub, holders] = [await startHub(), [await startHub(), await startHub()]];
  const reader = await startSite(undefined, { busyTimeout: 1000 });
  for (const holder of holders) {
    await holder.node.state.put('model', 1, { files: { f: model } });
    await visit(hub.node, holder, { state: ['**'] });
  }
  await (await linkTo(reader, hub, { token: await hub.tokenFor('reader', { read: ['model'] }) })).synced();
  return { hub, reader, holders };
}

test('a peer that lacks a file gives its hints to an asker that may read the key', async () => {
  const { reader, holders } = await readerBehindHub();
  const [first, last] = await Promise.all(holders.map(idOf));
  expect(await signpostsAt(reader)).toEqual([last]);

  await expect(read(reader)).rejects.toEqual(failure('UNAVAILABLE'));
  expect(await signpostsAt(reader)).toEqual([first, last].sort());
});

test('a hint makes no node dial, and is followed once there is a link', async () => {
  const { hub, reader, holders } = await readerBehindHub();
  let dials = 0;
  const count = () => dials++;
  subscribe('net.server.socket', count);
  onTestFinished(() => unsubscribe('net.server.socket', count));

  await expect(read(reader)).rejects.toEqual(failure('UNAVAILABLE', /No linked node/));
  expect(dials).toBe(0);

  await (await linkTo(hub.node, holders[0])).synced();
  expect([await read(reader), dials]).toEqual([sha256(model), 1]);
});
