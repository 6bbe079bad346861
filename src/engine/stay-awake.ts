import type { Port } from './channel.js';

const awakeMs = 0.15;

/**
 * Keeps this thread's event loop turning for a moment after each message it sends. A caller that
 * awaits calls in a row then finds it awake, and waking a thread costs about a sixth of a commit.
 */
export function stayAwakeAfterSending(port: Port): Port {
  let until = 0;
  let turning = false;
  const turn = () => {
    turning = performance.now() < until;
    if (turning) setImmediate(turn);
  };

  return {
    on: (event, listener) => port.on(event, listener),
    ref: () => port.ref(),
    unref: () => port.unref(),
    postMessage(messages, moved) {
      port.postMessage(messages, moved);
      until = performance.now() + awakeMs;
      if (!turning) turn();
    },
  };
}
