import { AsyncLocalStorage } from 'node:async_hooks';
import { foreverMs, parseDuration } from './duration.js';
import { WaybillError } from './errors.js';
import { aKey, isKey, isName, quote } from './names.js';
import { parseSize } from './size.js';
import { z } from './zod.js';

/** A value that `read` turns into its inner form, or refuses by returning undefined. */
export function readAs<T>(expected: string, read: (value: unknown) => T | undefined) {
  return z.unknown().transform((value, context) => {
    const result = read(value);
    if (result === undefined) context.addIssue(`expected ${expected}, not ${quote(value)}`);
    return result as T;
  });
}

export function wholeNumber(min: number, max: number) {
  return readAs(`a whole number from ${min} to ${max}`, (value) =>
    typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max ? value : undefined,
  );
}

export function oneOf<const T extends string>(choices: readonly T[]) {
  return readAs(`one of ${choices.join(', ')}`, (value) => choices.find((choice) => choice === value));
}

/** It keeps the asynchronous context of the call that gave it, and never sees that of whichever call sets it off. */
export function callback<T extends (...args: never[]) => unknown>() {
  return z
    .custom<T>((value) => typeof value === 'function', 'expected a function')
    .transform((given) => AsyncLocalStorage.bind(given));
}

export const keyText = readAs(aKey, (value) => (isKey(value) ? value : undefined));

export const nameText = readAs('a name', (value) => (isName(value) ? value : undefined));

const aDuration = "a duration: milliseconds, or text such as '90s' or '4d'";

export const duration = readAs(aDuration, parseDuration);

export const positiveDuration = duration.refine((ms) => ms !== 0, 'expected a duration above zero');

export const durationOrForever = readAs(`'forever' or ${aDuration}`, (value) =>
  value === 'forever' ? foreverMs : parseDuration(value),
);

export const size = readAs("a size: bytes, or text such as '500 MB' or '2 GiB'", parseSize);

export const signal = z.instanceof(AbortSignal, { error: 'expected an AbortSignal' });

/** An options object that refuses a key it doesn't know, and names those it does. */
export function options<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = Object.keys(shape).join(', ');
  return z
    .strictObject(shape, {
      error: (issue) =>
        issue.code === 'unrecognized_keys'
          ? `unknown option ${issue.keys.slice(0, 5).map(quote).join(', ')} (the options are ${known})`
          : `expected an object with any of ${known}, not ${quote(issue.input)}`,
    })
    .partial();
}

export const signalOption = options({ signal });

/** Checks a caller's input once, at the edge. `where` names the call, as in `add()`. */
export function check<Schema extends z.ZodType>(schema: Schema, input: unknown, where: string): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => (path.length ? `${path.join('.')}: ` : '') + message);
  throw new WaybillError('INVALID_ARGUMENT', `${where}: ${problems.join('; ')}.`);
}

/** Without the fields that are undefined. */
export function present<T extends object>(fields: T): Partial<T> {
  const kept: Partial<T> = {};
  for (const name in fields) if (fields[name] !== undefined) kept[name] = fields[name];
  return kept;
}
