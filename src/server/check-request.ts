import { setImmediate as nextTurn } from 'node:timers/promises';
import { type DescMessage, type DescMethod, getOption } from '@bufbuild/protobuf';
import { blobChecks } from '../blobs/checks.js';
import { max_request_mib } from '../generated/waybill/v1/permission_pb.js';
import { linkChecks } from '../links/checks.js';
import { monitorChecks } from '../monitor/checks.js';
import { placementChecks } from '../placement/checks.js';
import { queueChecks } from '../queue/checks.js';
import { stateChecks } from '../state/checks.js';
import { buildChecker, type Check } from '../support/check-message.js';
import { inBatches } from '../support/limits.js';
import { weigh } from './weigh.js';

const partChecks: Record<string, Check> = {
  ...placementChecks,
  ...blobChecks,
  ...queueChecks,
  ...monitorChecks,
  ...stateChecks,
  ...linkChecks,
};

/** Builds the check of a request from outside: every number in range, and whatever its part demands. */
export function checkerOf(message: DescMessage): (request: object) => void {
  return buildChecker(message, partChecks);
}

/** Checks a large request a batch of items at a time, so that other calls are served in between. */
export async function checkInTurns(check: (request: object) => void, request: object): Promise<void> {
  const [name, items] = Object.entries(request).find(([, field]) => Array.isArray(field) && field.length > 1) ?? [];
  if (name === undefined) return check(request);
  for (const batch of inBatches(items, weigh)) {
    check({ ...request, [name]: batch });
    await nextTurn();
  }
}

export function maxRequestBytes(method: DescMethod): number {
  return (getOption(method, max_request_mib) || 1) * 1024 * 1024;
}
