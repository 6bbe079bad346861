import { asWaybillError, type ErrorCode, WaybillError } from '../support/errors.js';
import type { Trouble } from './messages.js';

export function toTrouble(error: unknown): Trouble {
  const { code, message } = asWaybillError(error);
  return { code, message };
}

export function fromTrouble({ code, message }: Trouble): WaybillError {
  return new WaybillError(code as ErrorCode, message);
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
