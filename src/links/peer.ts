import type { Rule } from '../db/transaction.js';
import type { Sender } from '../queue/relay/receive.js';
import type { WaybillError } from '../support/errors.js';
import type { Caller } from '../support/service.js';
import type { Channel } from './channels.js';
import type { LinkContext } from './context.js';
import { type Hold, requireHold } from './rules/holds.js';
import type { Connection } from './wire/connection.js';

/** The node at the other end of one connection, and what it may do here. */
export interface Peer extends Sender {
  context: LinkContext;
  connection: Connection;
  hold: Hold;
  node: string;
  /** Those of all the nodes that have used its token. It may be one of them, with a new id. */
  numbers: number[];
  role: number;
  channels: Channel[];
  /** The queues whose jobs it is given, and those whose jobs it means to give. */
  works: string[];
  adds: string[];
  /** Why it may not add to a queue, if so. */
  refusalOf(queue: string): WaybillError | undefined;
  /** What it sends is stored as this caller, and may reuse only what that may read. */
  supplier: Caller;
  /** It may fetch what this caller may read. */
  reader: Caller;
  /** True if this node dialled it, and so chose to trust it. */
  trusted: boolean;
}

/** A write that is refused once another connection has taken this one's place, whose view it would upset. */
export function writeFor<Result>({ context, hold }: Peer, rule: Rule<Result>): Promise<Result> {
  return context.db.write(async (tx) => {
    await requireHold(tx, hold);
    return rule(tx);
  });
}

export function shares({ channels }: Peer, key: string): boolean {
  return channels.some(({ has }) => has(key));
}
