export type { BlobRecord, Blobs, PutOptions } from './blobs/client/blobs.js';
export type { ReadOptions } from './blobs/client/download.js';
export type { BlobFile, BlobFiles } from './blobs/client/file.js';
export type { Progress, TransferOptions } from './blobs/client/session.js';
export type { Source } from './blobs/client/source.js';
export type { StoredBlob } from './blobs/messages.js';
export type { S3Settings } from './blobs/stores/store.js';
export type { SqlClient } from './db/connect.js';
export type { Link } from './links/client/link.js';
export type { LinkRecord, LinkStatus, Links, SharedBlob } from './links/client/links.js';
export type { LinkOptions, ReplicationOptions } from './links/client/options.js';
export { open } from './open.js';
export type { OpenOptions } from './open-options.js';
export type { ChecksumOptions, Checksums } from './placement/client/checksums.js';
export type { ElectionOptions, Elections, Lead } from './placement/client/elections.js';
export type { Fence } from './placement/client/fence.js';
export type { Member } from './placement/client/member.js';
export type { AssignOptions, JoinOptions, Labels, OwnedKey, PickOptions } from './placement/client/options.js';
export type { PermitOptions, Permits } from './placement/client/permits.js';
export type { Assignment, Pool, WorkerContact, WorkerRecord } from './placement/client/pool.js';
export type { AddOptions, Backoff, NewJob, RunOptions, TxOptions } from './queue/client/add-options.js';
export type { QueueEvent, QueueEvents } from './queue/client/events.js';
export type { FlowJob } from './queue/client/flow.js';
export type { BatchHandler, BatchJob, Handler, Job } from './queue/client/job.js';
export type {
  BatchOptions,
  CloseOptions,
  Keep,
  QueueConfig,
  RateLimit,
  WaitOptions,
  WorkOptions,
} from './queue/client/options.js';
export type { Queue } from './queue/client/queue.js';
export type { FailedAttempt, JobCounts, JobRecord, QueueStats } from './queue/client/records.js';
export type { ScheduleOptions, ScheduleRecord } from './queue/client/schedules.js';
export type { Worker } from './queue/client/worker.js';
export type { JobError } from './queue/job-error.js';
export { type JobState, jobStates } from './queue/states.js';
export type { Analyzer, AnalyzerTopic, PrivacyLevel, ReceivedReport, ReportCount } from './shuffler/client/analyzer.js';
export type {
  AnalyzerConfig,
  ConnectionOptions,
  Days,
  Destination,
  RotateOptions,
  ShufflerConfig,
} from './shuffler/client/options.js';
export type { Outbox } from './shuffler/client/outbox.js';
export type { Shuffler, ShufflerTopic } from './shuffler/client/shuffler.js';
export type { EntryOptions, FenceOptions, NewEntry } from './state/client/options.js';
export type { Change, Entry, State } from './state/client/state.js';
export type { Watch } from './state/client/watch.js';
export type { Clock } from './support/clock.js';
export type { Duration } from './support/duration.js';
export { type ErrorCode, PermanentError, WaybillError } from './support/errors.js';
export type { Pem } from './support/network.js';
export type { Allow, IssuedToken, NewToken, TokenRecord, Tokens } from './tokens/client.js';
export type { Waybill } from './waybill.js';
