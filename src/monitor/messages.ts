import type * as proto from '../generated/waybill/v1/monitor_pb.js';
import type { Plain } from '../support/service.js';

export type BlobTotals = Plain<proto.BlobTotals>;
export type Disk = Plain<proto.Disk>;
export type HistoryPoint = Plain<proto.HistoryPoint>;
export type HistoryRequest = Plain<proto.HistoryRequest>;
export type HistoryResponse = Plain<proto.HistoryResponse>;
export type JobBrief = Plain<proto.JobBrief>;
export type ListRelativesRequest = Plain<proto.ListRelativesRequest>;
export type OwnedKeys = Plain<proto.OwnedKeys>;
export type SearchJobsRequest = Plain<proto.SearchJobsRequest>;
export type SearchJobsResponse = Plain<proto.SearchJobsResponse>;
export type SurveyResponse = Plain<proto.SurveyResponse>;
export type TimetableRequest = Plain<proto.TimetableRequest>;
export type TimetableResponse = Plain<proto.TimetableResponse>;
export type WorkerProcess = Plain<proto.WorkerProcess>;
