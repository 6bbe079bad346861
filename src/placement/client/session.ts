import type { Checksums, Elections, Permits } from '../../generated/waybill/v1/coordination_pb.js';
import type { Members, Pools } from '../../generated/waybill/v1/pools_pb.js';
import type { Clock } from '../../support/clock.js';
import type { Report } from '../../support/errors.js';
import type { Gate } from '../../support/gate.js';
import type { Client } from '../../support/service.js';
import type { Presence } from './presence.js';

/** What `close` must end before the heartbeat, each within the grace given. */
export type Holdings = Set<(graceMs: number) => Promise<void>>;

/** What placement's client classes share within one open Waybill. */
export interface Session {
  pools: Client<typeof Pools>;
  members: Client<typeof Members>;
  elections: Client<typeof Elections>;
  permits: Client<typeof Permits>;
  checksums: Client<typeof Checksums>;
  presence: Presence;
  clock: Clock;
  report: Report;
  gate: Gate;
  holdings: Holdings;
}
