import { type DescField, type DescMessage, ScalarType } from '@bufbuild/protobuf';
import { foreverMs } from './duration.js';
import { WaybillError } from './errors.js';
import { maxInt32 } from './limits.js';

export type Check = (value: never) => void;

/** Builds the check of a message from outside: every number in range, and whatever `checks` has under each message's name. */
export function buildChecker(message: DescMessage, checks: Record<string, Check>): (request: object) => void {
  const own = checks[message.name];
  const fields = message.fields.flatMap((field) => {
    const check = field.message ? buildChecker(field.message, checks) : numberCheckOf(field);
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

/** Doubles stand for whole numbers, but for a factor or a chance. Only a page's cursor may be negative. */
function numberCheckOf({ scalar, localName }: DescField): Check | undefined {
  if (scalar !== ScalarType.DOUBLE && scalar !== ScalarType.UINT32) return undefined;
  const whole = !/Factor$|Probability$|^delta$/.test(localName);
  const min = localName === 'after' ? Number.MIN_SAFE_INTEGER : 0;
  const largest = scalar === ScalarType.UINT32 ? maxInt32 : Number.MAX_SAFE_INTEGER;
  const max = localName.endsWith('Ms') ? foreverMs : largest;

  return (value: number) => {
    if (value >= min && value <= max && (!whole || Number.isInteger(value))) return;
    const kind = whole ? 'a whole number' : 'a number';
    throw new WaybillError('INVALID_ARGUMENT', `${localName} must be ${kind} from ${min} to ${max}, not ${value}.`);
  };
}
