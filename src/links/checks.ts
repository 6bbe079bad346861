import { checkExpression } from '../state/keys.js';
import { demand } from '../support/errors.js';
import { limits } from '../support/limits.js';
import { checkKey } from '../support/names.js';
import { serverTarget } from '../support/server-target.js';
import type { LinkSettings } from './messages.js';

export function targetOf({ url, token, insecure, tlsCa: ca, tlsCert: cert, tlsKey: key }: LinkSettings) {
  demand(/^grpcs?:\/\//i.test(checkKey('URL', url)), "link() takes a server's URL, such as grpcs://hub:7420");
  return serverTarget(url, { token, insecure, tls: (ca ?? cert ?? key) ? { ca, cert, key } : undefined }, 'link()');
}

/** By message name. */
export const linkChecks = {
  LinkRequest: ({ name }: { name: string }) => name && checkKey('link name', name),

  LinkSettings(settings: LinkSettings) {
    targetOf(settings);
    const { state } = settings;
    demand(state.length <= limits.maxLinkExpressions, `A link may have ${limits.maxLinkExpressions} expressions`);
    demand(
      state.every((expression) => checkExpression(expression) === expression),
      'Give expressions in their canonical form',
    );
  },
};
