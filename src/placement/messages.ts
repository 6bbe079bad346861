import type * as coordination from '../generated/waybill/v1/coordination_pb.js';
import type * as pools from '../generated/waybill/v1/pools_pb.js';
import type { Plain } from '../support/service.js';

export type AssignmentMessage = Plain<pools.Assignment>;
export type Assignments = Plain<pools.Assignments>;
export type AssignRequest = Plain<pools.AssignRequest>;
export type AwaitKeysRequest = Plain<pools.AwaitKeysRequest>;
export type AwaitKeysResponse = Plain<pools.AwaitKeysResponse>;
export type Contact = Plain<pools.Contact>;
export type FenceMessage = Plain<coordination.Fence>;
export type JoinRequest = Plain<pools.JoinRequest>;
export type KeyChange = Plain<pools.KeyChange>;
export type KeyRequest = Plain<pools.KeyRequest>;
export type LookupRequest = Plain<pools.LookupRequest>;
export type MemberRequest = Plain<pools.MemberRequest>;
export type Quota = Plain<pools.Quota>;
export type ReleasedKey = Plain<pools.ReleasedKey>;
export type SetChecksumRequest = Plain<coordination.SetChecksumRequest>;
export type SetGroupRequest = Plain<pools.SetGroupRequest>;
export type StandRequest = Plain<coordination.StandRequest>;
export type UpdateMemberRequest = Plain<pools.UpdateMemberRequest>;
export type Wish = Plain<pools.Wish>;
export type WorkerSummary = Plain<pools.WorkerSummary>;

/** The name of the usual pool, and of the group of every key and worker that has no other. */
export const usual = 'default';
