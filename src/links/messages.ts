import type * as peer from '../generated/waybill/peer/peer_pb.js';
import type * as proto from '../generated/waybill/v1/links_pb.js';
import type { Plain } from '../support/service.js';

export type ChannelMessage = Plain<peer.Channel>;
export type DigestRequest = Plain<peer.DigestRequest>;
export type DigestResponse = Plain<peer.DigestResponse>;
export type Extent = Plain<peer.Extent>;
export type Frame = Plain<proto.Frame>;
export type HelloRequest = Plain<peer.HelloRequest>;
export type LinkInfo = Plain<proto.LinkInfo>;
export type LinkSettings = Plain<proto.LinkSettings>;
export type NarrowRequest = Plain<peer.NarrowRequest>;
export type OpenRequest = Plain<peer.OpenRequest>;
export type PushRequest = Plain<peer.PushRequest>;
export type Round = Plain<peer.Round>;
export type Trouble = Plain<proto.Trouble>;
