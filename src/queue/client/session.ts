import type { FileSession } from '../../blobs/client/session.js';
import type { Events } from '../../generated/waybill/v1/events_pb.js';
import type { Queues, Work } from '../../generated/waybill/v1/queue_pb.js';
import type { Schedules } from '../../generated/waybill/v1/schedules_pb.js';
import type { Presence } from '../../placement/client/presence.js';
import type { Holdings } from '../../placement/client/session.js';
import type { Clock } from '../../support/clock.js';
import type { Report } from '../../support/errors.js';
import type { Gate } from '../../support/gate.js';
import type { Client } from '../../support/service.js';
import type { AddWithin } from '../borrowed-adds.js';

/** What the queue's client classes share within one open Waybill. */
export interface Session extends FileSession {
  queues: Client<typeof Queues>;
  work: Client<typeof Work>;
  schedules: Client<typeof Schedules>;
  events: Client<typeof Events>;
  /** Adds jobs inside a transaction of the application's. */
  addWithin: AddWithin;
  presence: Presence;
  holdings: Holdings;
  clock: Clock;
  report: Report;
  /** The application's calls pass through it, so that `close` can wait for them. */
  gate: Gate;
  mintId(): string;
}
