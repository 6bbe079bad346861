import type { Location } from '../blobs/stores/store.js';
import type { Target } from '../db/connect.js';
import type { Clock } from '../support/clock.js';
import type { Report } from '../support/errors.js';

export interface ServerTarget {
  kind: 'grpc';
  /** Servers of one node. A call goes to the one that last worked. */
  addresses: string[];
  token: string;
  /** PEM texts. Absent for no TLS. */
  tls?: { ca?: string; cert?: string; key?: string };
}

/** Plain data, so that it can cross to the engine's thread. */
export interface BackendConfig {
  target: Target | ServerTarget;
  blobs: Location | undefined;
  /** Whether more threads may be started. */
  threads: boolean;
  migrate: boolean;
  busyTimeoutMs: number;
}

/** What can't cross threads. */
export interface Hooks {
  report: Report;
  clock?: Clock;
  random?: () => number;
}
