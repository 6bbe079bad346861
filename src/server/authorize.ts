import { type DescMethod, getOption } from '@bufbuild/protobuf';
import { permission } from '../generated/waybill/v1/permission_pb.js';
import { WaybillError } from '../support/errors.js';
import { includes } from '../support/key-expr.js';
import { checkName, quote } from '../support/names.js';
import { type Caller, deniedError } from '../support/service.js';
import type { Token, TokenAction } from '../tokens/messages.js';

const maxRemembered = 10_000;

/** Gives the caller that a token's request runs as, or refuses it. */
export type Authorize = (token: Token, request: object) => Caller;

/** Follows the permission that `method` declares. If it declares none, it refuses even an admin. */
export function authorizerOf(method: DescMethod): Authorize {
  const { anyOf, on } = getOption(method, permission);
  const field = method.input.fields.find(({ name }) => name === on)?.localName;
  if (anyOf.length === 0 || (on && !field)) {
    return () => {
      throw new WaybillError('PERMISSION_DENIED', `${method.name} declares no permission, so no token may call it.`);
    };
  }

  // A token is read afresh several times a second, and what is remembered goes with it.
  const remembered = new WeakMap<Token, Map<unknown, Caller>>();
  return (token, request) => {
    const name = field && (request as Record<string, unknown>)[field];
    let callers = remembered.get(token);
    if (!callers || callers.size > maxRemembered) {
      callers = new Map();
      remembered.set(token, callers);
    }
    return callers.getOrInsertComputed(name, () => decide(token, anyOf, field && checkName(on, name)));
  };
}

export function decide({ name: who, admin, allow }: Token, anyOf: string[], name: string | undefined): Caller {
  if (admin) return { name: who };
  const patternsOf = (action: string) => allow?.[action as TokenAction] ?? [];
  const granted = anyOf.filter((action) => patternsOf(action).some((pattern) => !name || includes(pattern, name)));
  if (granted.length === 0) throw deniedError(who, `${anyOf.join(' or ')}${name ? ` on ${quote(name)}` : ''}`);
  const ownJobsOnly = granted.every((action) => action === 'add');
  const reach = {
    queues: ['work', 'inspect', 'manage'].flatMap(patternsOf),
    keys: patternsOf('read'),
    writes: patternsOf('write'),
    adds: patternsOf('add'),
    works: patternsOf('work'),
  };
  const caller = { name: who, ownJobsOnly, reach };
  return name ? caller : { ...caller, within: granted.flatMap(patternsOf) };
}
