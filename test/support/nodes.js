import { startProxy } from './proxy.js';
import { ServedPlace, SqlitePlace } from './targets.js';

export const inline = { thread: false };

/** A served node. Its own Waybill is `node`. */
export function startHub(behind, options) {
  return ServedPlace.start(behind, { http: false }, { ...inline, ...options });
}

/** A node with no server. Its `place` has its errors and its files. */
export async function startSite(place = new SqlitePlace(), options = {}) {
  return Object.assign(await place.open({ ...inline, ...options }), { place });
}

/** A way to a hub that counts the bytes in both directions. `inspect` is as for `startProxy`. */
export async function meter(hub, inspect = () => {}) {
  const way = { bytes: 0, server: hub.server };
  const { port, cutAll } = await startProxy(new URL(hub.url).port, (chunk, ...rest) => {
    const verdict = inspect(chunk, ...rest);
    if (verdict !== 'cut') way.bytes += chunk.length;
    return verdict;
  });
  return Object.assign(way, {
    url: `grpc://127.0.0.1:${port}`,
    cutAll,
    /** How many bytes cross while `work` runs. */
    async during(work) {
      const before = way.bytes;
      await work();
      return way.bytes - before;
    },
  });
}

/** Cuts each connection once `bytesFor()` have crossed it. */
export function cutAfter(bytesFor, onCut = () => {}) {
  return (chunk, _, note) => {
    note.left = (note.left ?? bytesFor()) - chunk.length;
    if (note.left >= 0) return undefined;
    if (!note.cut) onCut();
    note.cut = true;
    return 'cut';
  };
}

/** Opens a link with the hub's admin token unless another is given, and runs it until nothing is left to move. */
export async function visit(site, hub, options) {
  const link = await site.link(hub.url, { token: hub.server.token, ...options });
  await link.synced();
  await link.close();
}
