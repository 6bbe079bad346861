import { WaybillError } from '../support/errors.js';
import { quote } from '../support/names.js';

export function unknownJobError(queue: string, id: string): WaybillError {
  return new WaybillError(
    'NOT_FOUND',
    `Queue ${quote(queue)} has no job ${quote(id)}. Check the id and the queue; it may also have been pruned or purged.`,
  );
}

export function jobTakenError(id: string): WaybillError {
  return new WaybillError(
    'LEASE_LOST',
    `This worker no longer holds job ${id}: it was cancelled, or its lease ran out. Stop working on it.`,
  );
}

export function unknownScheduleError(queue: string, name: string): WaybillError {
  return new WaybillError('NOT_FOUND', `Queue ${quote(queue)} has no schedule ${quote(name)}. Check both names.`);
}
