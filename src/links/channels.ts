import { checkExpression, type Selection, selectAll } from '../state/keys.js';
import { idOfScope, type Scope } from '../state/rules/scopes.js';
import { includes, intersects } from '../support/key-expr.js';
import { limits } from '../support/limits.js';
import type { Caller } from '../support/service.js';
import { expect, refusedError } from './errors.js';
import type { ChannelMessage } from './messages.js';

/** Some of a link's keys, and which way they may go, as one of its ends sees it. */
export interface Channel extends Selection {
  scope: Scope;
  scopeId: number;
  gives: boolean;
  takes: boolean;
}

/** The fewest expressions that a key must all match to be in a channel. */
function expressionsOf(state: string[], { expression, allowed }: ChannelMessage): string[] {
  const named = state[expression] as string;
  if (allowed === undefined || includes(allowed, named)) return [named];
  return includes(named, allowed) ? [allowed] : [named, allowed];
}

/** Where a link's expressions meet its token's: down where it may read, and up where it may write. */
export function offerChannels(state: string[], { reach }: Caller): ChannelMessage[] {
  const channels = new Map<string, ChannelMessage>();
  for (const [expression, named] of state.entries()) {
    for (const [direction, patterns = [undefined]] of [
      ['down', reach?.keys],
      ['up', reach?.writes],
    ] as const) {
      for (const allowed of patterns) {
        if (allowed !== undefined && !intersects(named, allowed)) continue;
        const channel = { expression, allowed, down: false, up: false };
        const name = JSON.stringify(expressionsOf(state, channel));
        channels.set(name, { ...(channels.get(name) ?? channel), [direction]: true });
      }
    }
  }
  if (channels.size <= limits.maxLinkChannels) return [...channels.values()];
  throw refusedError(
    `The link's expressions meet its token's in over ${limits.maxLinkChannels} ways. Use fewer, wider ones`,
  );
}

/** A channel is always within the link's own expressions, whatever the other side has offered. */
export function openChannels(
  state: string[],
  offered: ChannelMessage[],
  digests: Omit<Scope, 'expressions'>,
  side: 'dials' | 'accepts',
): Channel[] {
  expect(offered.length <= limits.maxLinkChannels, 'fewer channels');
  return offered.map((message) => {
    const { expression, allowed, up, down } = message;
    expect(
      expression < state.length && (allowed === undefined || checkExpression(allowed) === allowed),
      "a channel within the link's keys",
    );
    const scope = { expressions: expressionsOf(state, message), ...digests };
    const [gives, takes] = side === 'dials' ? [up, down] : [down, up];
    return { ...selectAll(scope.expressions), scope, scopeId: idOfScope(scope), gives, takes };
  });
}

/** Whether a key may go to the other side, or come from it. */
export function carries(channels: Channel[], way: 'gives' | 'takes', key: string): boolean {
  return channels.some((channel) => channel[way] && channel.has(key));
}
