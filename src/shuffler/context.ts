import type { DescMethod } from '@bufbuild/protobuf';
import type { Annex } from '../db/annex.js';
import type { Context } from '../db/part.js';
import type { Report } from '../support/errors.js';
import type { ServerTarget } from '../support/server-target.js';

/** A connection for sending one kind of message. */
export interface Connection<Message> {
  send(message: Message, signal: AbortSignal): Promise<unknown>;
  close(): void;
}

/** Connects to one gRPC method of another node. */
export type CallOut = (target: ServerTarget, method: DescMethod) => Promise<Connection<object>>;

export interface ShufflerContext extends Context {
  /** Where reports wait. */
  hold: Annex;
  callOut: CallOut;
  report: Report;
}
