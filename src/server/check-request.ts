import { setImmediate as nextTurn } from 'node:timers/promises';
import { type DescField, type DescMessage, type DescMethod, getOption, ScalarType } from '@bufbuild/protobuf';
import { blobChecks } from '../blobs/checks.js';
import { max_request_mib } from '../generated/waybill/v1/permission_pb.js';
import { linkChecks } from '../links/checks.js';
import { placementChecks } from '../placement/checks.js';
import { queueChecks } from '../queue/checks.js';
import { stateChecks } from '../state/checks.js';
import { foreverMs } from '../support/duration.js';
import { WaybillError } from '../support/errors.js';
import { inBatches, maxInt32 } from '../support/limits.js';
import { weigh } from './weigh.js';

type Check = (value: never) => void;

const partChecks: Record<string, Check> = {
  ...placementChecks,
  ...blobChecks,
  ...queueChecks,
  ...stateChecks,
  ...linkChecks,
};

/** Builds the check of a request from outside: every number in range, and whatever its part demands. */
export function checkerOf(message: DescMessage): (request: object) => void {
  const own = partChecks[message.name];
  const fields = message.fields.flatMap((field) => {
    const check = field.message ? checkerOf(field.message) : numberCheckOf(field);
    return check ? [{ name: field.localName, list: field.fieldKind === 'list', check: check as Check }] : [];
  });

  return (request) => {
    for (const { name, list, check } of fields) {
      const value = (request as Record<string, never>)[name];
      if (value === undefined) continue;
      if (list) for (const item of value as never[]) check(item);
      else check(value);
    }
    own?.(request as never);
  };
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

/** Doubles stand for whole numbers, but for a factor. Only a page's cursor may be negative. */
function numberCheckOf({ scalar, localName }: DescField): Check | undefined {
  if (scalar !== ScalarType.DOUBLE && scalar !== ScalarType.UINT32) return undefined;
  const whole = !localName.endsWith('Factor');
  const min = localName === 'after' ? Number.MIN_SAFE_INTEGER : 0;
  const largest = scalar === ScalarType.UINT32 ? maxInt32 : Number.MAX_SAFE_INTEGER;
  const max = localName.endsWith('Ms') ? foreverMs : largest;

  return (value: number) => {
    if (value >= min && value <= max && (!whole || Number.isInteger(value))) return;
    const kind = whole ? 'a whole number' : 'a number';
    throw new WaybillError('INVALID_ARGUMENT', `${localName} must be ${kind} from ${min} to ${max}, not ${value}.`);
  };
}
