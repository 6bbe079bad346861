import type { DescMethod, DescService } from '@bufbuild/protobuf';
import { Intake } from '../generated/waybill/local/intake_pb.js';
import { Keeper } from '../generated/waybill/local/keeper_pb.js';
import { Credentials, Gauges } from '../generated/waybill/local/oversight_pb.js';
import { Analyzer } from '../generated/waybill/v1/analyzer_pb.js';
import { Blobs } from '../generated/waybill/v1/blobs_pb.js';
import { Checksums, Elections, Permits } from '../generated/waybill/v1/coordination_pb.js';
import { Events } from '../generated/waybill/v1/events_pb.js';
import { Heartbeats } from '../generated/waybill/v1/heartbeats_pb.js';
import { Links } from '../generated/waybill/v1/links_pb.js';
import { Monitor } from '../generated/waybill/v1/monitor_pb.js';
import { Members, Pools } from '../generated/waybill/v1/pools_pb.js';
import { Queues, Work } from '../generated/waybill/v1/queue_pb.js';
import { Schedules } from '../generated/waybill/v1/schedules_pb.js';
import { Outbox, Releases, Shuffler } from '../generated/waybill/v1/shuffler_pb.js';
import { State } from '../generated/waybill/v1/state_pb.js';
import { Tokens } from '../generated/waybill/v1/tokens_pb.js';
import { mapValues } from '../support/groups.js';
import type { Call, Client, Implementation } from '../support/service.js';

/** What a server offers to tokens. */
export const servedServices = {
  heartbeats: Heartbeats,
  pools: Pools,
  members: Members,
  elections: Elections,
  permits: Permits,
  checksums: Checksums,
  blobs: Blobs,
  queues: Queues,
  work: Work,
  schedules: Schedules,
  monitor: Monitor,
  events: Events,
  state: State,
  links: Links,
  shuffler: Shuffler,
  releases: Releases,
  analyzer: Analyzer,
  outbox: Outbox,
  tokens: Tokens,
};
export const servedMethods = Object.values(servedServices).flatMap(({ methods }) => methods);

/** What an engine implements: those, and what only a server in its own process may ask. */
export const engineServices = { ...servedServices, credentials: Credentials, gauges: Gauges, intake: Intake };

/** What a client calls: an engine's services, and what runs beside it on its own behalf. */
export const clientServices = { ...engineServices, keeper: Keeper };

type Descriptors = Record<string, DescService>;

export type Implementations<Of extends Descriptors> = { [Name in keyof Of]: Implementation<Of[Name]> };
export type Clients<Of extends Descriptors> = { [Name in keyof Of]: Client<Of[Name]> };

/** Any method, as a transport sees it. A stream in either direction is an async iterable. */
export type Method = (request: unknown, call?: Partial<Call>) => unknown;

/** The one loop over the descriptors: builds a client from a function for each method. */
export function mapMethods<Of extends Descriptors>(
  descriptors: Of,
  make: (method: DescMethod, service: string) => Method,
): Clients<Of> {
  return mapValues(descriptors, (service, name) => byMethod(service, (method) => make(method, name))) as Clients<Of>;
}

export function byMethod<Value>({ methods }: DescService, make: (method: DescMethod) => Value) {
  return Object.fromEntries(methods.map((method) => [method.localName, make(method)]));
}

export function methodOf(services: object, service: string, name: string): Method {
  return (services as Record<string, Record<string, Method>>)[service]?.[name] as Method;
}

export function streamsRequests({ methodKind }: DescMethod): boolean {
  return methodKind === 'bidi_streaming';
}

export function streamsReplies({ methodKind }: DescMethod): boolean {
  return methodKind === 'server_streaming' || methodKind === 'bidi_streaming';
}

/** An open Waybill's services, however they are reached. Through a server there are only the served ones. */
export interface Backend {
  services: Clients<typeof clientServices>;
  close(): Promise<void>;
}
