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

const maxTextLength = 1024 * 1024;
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
  if (!(thrown instanceof Error || types.isNativeError(thrown))) return { name: 'Error', message: textOf(thrown) };
  const { name, message, stack, code, cause } = thrown as Error & { code?: unknown };
  return {
    name: textOf(name),
    message: textOf(thrown instanceof AggregateError ? messageOf(thrown) : message),
    stack: stack === undefined ? undefined : textOf(stack),
    code: code === undefined ? undefined : textOf(code),
    cause: cause === undefined || causesLeft === 0 ? undefined : describe(cause, causesLeft - 1),
  };
}

function textOf(value: unknown): string {
  const text = typeof value === 'string' ? value : inspect(value);
  return text.length > maxTextLength ? `${text.slice(0, maxTextLength)}… (cut from ${text.length} characters)` : text;
}
