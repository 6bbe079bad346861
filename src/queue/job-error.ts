import { inspect, types } from 'node:util';
import { messageOf } from '../support/errors.js';

/** What is kept of a thrown value. */
export interface JobError {
  name: string;
  message: string;
  stack?: string;
  code?: string;
  cause?: JobError;
}

/** With every character escaped, an error still fits in a payload's limit. */
const maxLongText = 1024 * 1024;
const maxShortText = 16 * 1024;
const maxCauses = 3;

/** As JSON text, which holds any string intact: NUL and lone surrogates too. */
export function encodeError(thrown: unknown): string {
  try {
    return JSON.stringify(describe(thrown, maxCauses));
  } catch {
    return JSON.stringify({ name: 'Error', message: 'The handler threw a value that throws when it is read.' });
  }
}

function describe(thrown: unknown, causesLeft: number): JobError {
  const most = causesLeft === maxCauses ? maxLongText : maxShortText;
  if (!(thrown instanceof Error || types.isNativeError(thrown)))
    return { name: 'Error', message: textOf(thrown, most) };
  const { name, message, stack, code, cause } = thrown as Error & { code?: unknown };
  return {
    name: textOf(name, maxShortText),
    message: textOf(thrown instanceof AggregateError ? messageOf(thrown) : message, most),
    stack: stack === undefined ? undefined : textOf(stack, most),
    code: code === undefined ? undefined : textOf(code, maxShortText),
    cause: cause === undefined || causesLeft === 0 ? undefined : describe(cause, causesLeft - 1),
  };
}

function textOf(value: unknown, most: number): string {
  const text = typeof value === 'string' ? value : inspect(value);
  return text.length > most ? `${text.slice(0, most)}… (cut from ${text.length} characters)` : text;
}
