import type { Links } from '../../generated/waybill/v1/links_pb.js';
import type { Holdings } from '../../placement/client/session.js';
import type { Report } from '../../support/errors.js';
import type { Gate } from '../../support/gate.js';
import type { Client } from '../../support/service.js';

/** What the links' client classes share within one open Waybill. */
export interface Session {
  links: Client<typeof Links>;
  holdings: Holdings;
  report: Report;
  gate: Gate;
}
