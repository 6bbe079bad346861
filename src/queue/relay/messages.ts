import type * as peer from '../../generated/waybill/peer/jobs_pb.js';
import type { Plain } from '../../support/service.js';

export type Cargo = Plain<peer.Cargo>;
export type ForwardedJob = Plain<peer.ForwardedJob>;
export type InquireResponse = Plain<peer.InquireResponse>;
export type ReturnedJob = Plain<peer.ReturnedJob>;
export type Ticket = Plain<peer.Ticket>;
