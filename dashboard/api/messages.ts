import type * as analyzer from '../../src/generated/waybill/v1/analyzer_pb.js';
import type * as blobs from '../../src/generated/waybill/v1/blobs_pb.js';
import type * as links from '../../src/generated/waybill/v1/links_pb.js';
import type * as monitor from '../../src/generated/waybill/v1/monitor_pb.js';
import type * as queue from '../../src/generated/waybill/v1/queue_pb.js';
import type * as state from '../../src/generated/waybill/v1/state_pb.js';
import type * as tokens from '../../src/generated/waybill/v1/tokens_pb.js';

/** A message in protobuf's JSON form, where bytes are base64. */
export type Json<T> = T extends Uint8Array
  ? string
  : T extends (infer Item)[]
    ? Json<Item>[]
    : T extends object
      ? { [Key in keyof T as Exclude<Key, '$typeName' | '$unknown'>]: Json<T[Key]> }
      : T;

export type Counts = Json<queue.Counts>;
export type Disk = Json<monitor.Disk>;
export type Entry = Json<state.Entry>;
export type Failure = Json<queue.Failure>;
export type Files = Json<blobs.Files>;
export type HistoryResponse = Json<monitor.HistoryResponse>;
export type Job = Json<queue.Job>;
export type JobBrief = Json<monitor.JobBrief>;
export type Link = Json<links.LinkInfo>;
export type OwnedKeys = Json<monitor.OwnedKeys>;
export type Payload = Json<queue.Payload>;
export type Token = Json<tokens.Token>;
export type Topic = Json<analyzer.AnalyzerTopic>;
export type ValueCount = Json<analyzer.ValueCount>;
export type Queue = Json<monitor.QueueHealth> & { counts: Counts };
