import { systemClock } from '../../dist/support/clock.js';

/** The system's clock, set wrong by `offsetMs`. */
export class SkewedClock {
  constructor(offsetMs = 0) {
    this.offsetMs = offsetMs;
  }

  now() {
    return Date.now() + this.offsetMs;
  }

  after = systemClock.after;
}

/** A node's keys and values. */
export async function contentOf({ state }, expression) {
  return Object.fromEntries((await Array.fromAsync(state.list(expression))).map(({ key, value }) => [key, value]));
}

/** Links `site` to a served place with its admin token, unless another is given. */
export function linkTo(site, hub, options) {
  return site.link(hub.url, { token: hub.server.token, state: ['**'], ...options });
}

export const entriesOf = (keys, value) => keys.map((key) => ({ key, value }));
