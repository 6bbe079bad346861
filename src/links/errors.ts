import { asWaybillError, type ErrorCode, WaybillError } from '../support/errors.js';
import type { Trouble } from './messages.js';

export function toTrouble(error: unknown): Trouble {
  const { code, message } = asWaybillError(error);
  return { code, message };
}

export function fromTrouble({ code, message }: Trouble): WaybillError {
  return new WaybillError(code as ErrorCode, message);
}

/** The codes that a peer's word keeps. Any other would say something about this node that isn't so. */
const sharedCodes: ErrorCode[] = [
  'CLOCK_SKEW',
  'LINK_REFUSED',
  'INVALID_ARGUMENT',
  'INVALID_PAYLOAD',
  'TOO_LARGE',
  'PERMISSION_DENIED',
];

export function fromPeer({ code, message }: Trouble, ...alsoShared: ErrorCode[]): WaybillError {
  const said =
    code === 'CLOSED' ? 'The other node has closed the link.' : message.slice(0, 1000).replace(/\p{Cc}/gu, ' ');
  return new WaybillError([...sharedCodes, ...alsoShared].find((shared) => shared === code) ?? 'UNAVAILABLE', said);
}

/** Ends the exchange unless `holds`. */
export function expect(holds: boolean, what: string): asserts holds {
  if (!holds) throw new WaybillError('INVALID_ARGUMENT', `A link's message is malformed: expected ${what}.`);
}

export function refusedError(why: string): WaybillError {
  return new WaybillError('LINK_REFUSED', `${why}.`);
}

export function twinError(node: string): WaybillError {
  return refusedError(
    `Two live nodes have the id ${node}: one is a copy of the other's data, or a node is linked twice to the same peer. ` +
      'On the copy, run `waybill links renew-id` or call links.renewNodeId()',
  );
}

export function displacedError(): WaybillError {
  return new WaybillError('UNAVAILABLE', 'The link has been forgotten, or another connection has taken its place.');
}
