import { WaybillError } from '../support/errors.js';
import { Waybill } from '../waybill.js';

/** What a server needs of `waybill`, which must have an engine of its own. `where` names the call. */
export function nodeOf(waybill: Waybill, where: string) {
  const { services, target, chunkThreads } = waybill instanceof Waybill ? Waybill.backendOf(waybill) : {};
  if (services && chunkThreads && target && target.kind !== 'grpc') return { services, target, chunkThreads };
  throw new WaybillError('INVALID_ARGUMENT', `${where} takes a Waybill that is open on a folder or on PostgreSQL.`);
}
