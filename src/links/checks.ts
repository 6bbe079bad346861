import { checkExpression } from '../state/keys.js';
import { demand } from '../support/errors.js';
import { limits } from '../support/limits.js';
import { checkKey, checkName, quote } from '../support/names.js';
import { serverTarget } from '../support/server-target.js';
import type { LinkSettings, ListSharedRequest } from './messages.js';

export function targetOf({ url, token, insecure, tlsCa: ca, tlsCert: cert, tlsKey: key }: LinkSettings) {
  demand(/^grpcs?:\/\//i.test(checkKey('URL', url)), "link() takes a server's URL, such as grpcs://hub:7420");
  return serverTarget(url, { token, insecure, tls: (ca ?? cert ?? key) ? { ca, cert, key } : undefined }, 'link()');
}

/** The dialling side's settings, which the other side checks too. */
export function checkQueues({
  forward,
  pull,
  bandwidth = Infinity,
}: Pick<LinkSettings, 'forward' | 'pull' | 'bandwidth'>): void {
  demand(forward.length + pull.length <= limits.maxLinkQueues, `A link may have ${limits.maxLinkQueues} queues`);
  for (const queue of [...forward, ...pull]) checkName('queue', queue);
  const both = forward.find((queue) => pull.includes(queue));
  demand(
    both === undefined,
    `The queue ${quote(both)} would be forwarded in a loop. Name it in forward or in pull, not both`,
  );
  demand(bandwidth >= limits.minBandwidth, `A link's bandwidth is at least ${limits.minBandwidth} bytes a second`);
}

/** By message name. */
export const linkChecks = {
  LinkRequest: ({ name }: { name: string }) => name && checkKey('link name', name),

  ListSharedRequest({ blob, afterKey, afterId }: ListSharedRequest) {
    for (const text of [blob, afterKey, afterId]) if (text) checkKey('key or blob id', text);
  },

  LinkSettings(settings: LinkSettings) {
    targetOf(settings);
    checkQueues(settings);
    const { state } = settings;
    demand(state.length <= limits.maxLinkExpressions, `A link may have ${limits.maxLinkExpressions} expressions`);
    demand(
      state.every((expression) => checkExpression(expression) === expression),
      'Give expressions in their canonical form',
    );
  },
};
