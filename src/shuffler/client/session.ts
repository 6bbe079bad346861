import type { Analyzer } from '../../generated/waybill/v1/analyzer_pb.js';
import type { Outbox, Shuffler } from '../../generated/waybill/v1/shuffler_pb.js';
import type { Gate } from '../../support/gate.js';
import type { Client } from '../../support/service.js';

export interface Session {
  shuffler: Client<typeof Shuffler>;
  analyzer: Client<typeof Analyzer>;
  outbox: Client<typeof Outbox>;
  gate: Gate;
}
