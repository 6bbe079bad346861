import type { Analyzer } from '../../generated/waybill/v1/analyzer_pb.js';
import type { Outbox, Shuffler } from '../../generated/waybill/v1/shuffler_pb.js';
import { demand } from '../../support/errors.js';
import type { Gate } from '../../support/gate.js';
import type { Client } from '../../support/service.js';

export interface Session {
  shuffler: Client<typeof Shuffler>;
  analyzer: Client<typeof Analyzer>;
  outbox: Client<typeof Outbox>;
  gate: Gate;
}

/** The checks of options are loaded on first use, which keeps `import 'waybill'` quick. */
export const loadOptions = () => import('./options.js');

/** A copy: the caller may reuse its buffer, and a pooled one would drag its slab across threads. */
export function copyEnvelope(envelope: Uint8Array): Uint8Array {
  demand(envelope instanceof Uint8Array, 'An envelope is the Uint8Array that seal() gives');
  return new Uint8Array(envelope);
}
