import { setTimeout as sleep } from 'node:timers/promises';
import { listenAsProxy } from '../test/support/tcp-proxy.js';

/** How long a cut waits for something to be on the wire. */
const quietMs = 1500;

/** A way to a loopback port that can be cut. */
export async function layWire(portOf) {
  let inspect;
  const { port, cutAll, close } = await listenAsProxy(portOf, (...args) => inspect?.(...args));

  /** With `loseReplies`, requests still arrive for a moment. True if any bytes were lost. */
  async function cut(durationMs, loseReplies) {
    let lost = false;
    inspect = (_, direction) => {
      if (loseReplies && direction === 'up') return undefined;
      lost = true;
      return loseReplies ? 'drop' : 'cut';
    };
    for (let waitedMs = 0; !lost && waitedMs < quietMs; waitedMs += 50) await sleep(50);
    inspect = () => 'cut';
    cutAll();
    await sleep(durationMs);
    inspect = undefined;
    return lost;
  }
  return { port, cut, close };
}
