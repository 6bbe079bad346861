import type * as proto from '../generated/waybill/v1/tokens_pb.js';
import type { Plain } from '../support/service.js';

export type AllowMessage = Plain<proto.Allow>;
export type CreateTokenRequest = Plain<proto.CreateTokenRequest>;
export type Token = Plain<proto.Token>;

export const actions = ['add', 'work', 'inspect', 'manage', 'read', 'write'] as const satisfies (keyof AllowMessage)[];

export type TokenAction = (typeof actions)[number];
