import type { FileSession } from '../../blobs/client/session.js';
import type { State } from '../../generated/waybill/v1/state_pb.js';
import type { Holdings } from '../../placement/client/session.js';
import type { Report } from '../../support/errors.js';
import type { Client } from '../../support/service.js';

/** What the state's client classes share within one open Waybill. */
export interface Session extends FileSession {
  state: Client<typeof State>;
  holdings: Holdings;
  report: Report;
}
