import type * as proto from '../generated/waybill/v1/tokens_pb.js';
import type { Plain } from '../support/service.js';

export type AllowMessage = Plain<proto.Allow>;
export type CreateTokenRequest = Plain<proto.CreateTokenRequest>;
export type Token = Plain<proto.Token>;

export const actions = [
  ...['add', 'work', 'inspect', 'manage'],
  ...['join', 'assign', 'elect', 'permit', 'checksum'],
  ...['read', 'write'],
  ...['report', 'release', 'analyze'],
] as const satisfies (keyof AllowMessage)[];

export type TokenAction = (typeof actions)[number];

/** What a token may do, with nothing for each action that is not given. */
export function completeAllow(given: Partial<AllowMessage> | undefined): AllowMessage {
  return Object.fromEntries(actions.map((action) => [action, given?.[action] ?? []])) as AllowMessage;
}
