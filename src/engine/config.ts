import type { Location } from '../blobs/stores/store.js';
import type { Target } from '../db/connect.js';
import type { Dial, Replication } from '../links/context.js';
import type { Clock } from '../support/clock.js';
import type { Report } from '../support/errors.js';
import type { ServerTarget } from '../support/server-target.js';

/** Plain data, so that it can cross to the engine's thread. */
export interface BackendConfig {
  target: Target | ServerTarget;
  blobs: Location | undefined;
  /** Whether more threads may be started. */
  threads: boolean;
  replication: Replication;
  migrate: boolean;
  busyTimeoutMs: number;
}

/** What can't cross threads. */
export interface Hooks {
  report: Report;
  clock?: Clock;
  random?: () => number;
  /** Replaces the network, in simulations. */
  dial?: Dial;
}

export type TargetKind = BackendConfig['target']['kind'];

export function kindOf(place: string): TargetKind {
  return /^grpcs?:\/\//i.test(place) ? 'grpc' : /^postgres(ql)?:\/\//i.test(place) ? 'postgres' : 'sqlite';
}

/** By default the engine has a thread of its own, unless it is given what can't cross to one. */
export function usesThread({ thread, clock, random }: Partial<Hooks> & { thread?: boolean }): boolean {
  return thread ?? (!clock && !random);
}
