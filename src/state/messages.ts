import type * as proto from '../generated/waybill/v1/state_pb.js';
import type { Plain } from '../support/service.js';

export type EntryMessage = Plain<proto.Entry>;
export type KeyWrite = Plain<proto.KeyWrite>;
export type ListEntriesRequest = Plain<proto.ListEntriesRequest>;
export type WatchRequest = Plain<proto.WatchKeysRequest>;
export type WriteRequest = Plain<proto.WriteRequest>;
