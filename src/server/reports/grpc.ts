import { Shuffler } from '../../generated/waybill/v1/shuffler_pb.js';
import { totalLength } from '../../shuffler/format/bytes.js';
import type { SubmitRequest } from '../../shuffler/messages.js';
import type { Codec } from '../../support/wire.js';
import { maxRequestBytes } from '../check-request.js';
import type { FrontDesk } from '../front-desk.js';
import { authorizationOf, type Route } from '../grpc/handle.js';
import type { Door } from './door.js';

export const { submit } = Shuffler.method;

/** A field's tag and length. */
const framingBytes = 8;

/** A peer is `address:port`, and each connection has another port. */
export const addressOf = (call: { getPeer(): string }) => call.getPeer().replace(/:\d+$/, '');

/** The one served method that may be called without a token. */
export function submitRoute(desk: FrontDesk, door: Door, codec: Codec): Route {
  return {
    input: submit.input,
    codec,
    maxRequestBytes: (metadata) => (authorizationOf(metadata) ? maxRequestBytes(submit) : door.maxBytes + framingBytes),
    admit: (metadata, call) => door.admit(authorizationOf(metadata), addressOf(call)),
    run(request: SubmitRequest, visit) {
      const sentToday = door.charge(visit, totalLength(request.envelopes));
      return desk.call(submit, { ...request, sentToday }, visit);
    },
  };
}
