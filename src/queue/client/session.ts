import type { Queues, Work } from '../../generated/waybill/v1/queue_pb.js';
import type { Presence } from '../../placement/client/presence.js';
import type { Clock } from '../../support/clock.js';
import type { Report } from '../../support/errors.js';
import type { Gate } from '../../support/gate.js';
import type { Client } from '../../support/service.js';

/** What the queue's client classes share within one open Waybill. */
export interface Session {
  queues: Client<typeof Queues>;
  work: Client<typeof Work>;
  presence: Presence;
  clock: Clock;
  report: Report;
  /** The application's calls pass through it, so that `close` can wait for them. */
  gate: Gate;
  mintId(): string;
}
