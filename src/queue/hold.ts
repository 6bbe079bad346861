import type { Hold, Outcome } from './messages.js';

/** Identifies one claim of one job. */
export function holdKey({ id, token }: Hold): string {
  return `${id} ${token}`;
}

/** The holder of a job whose worker keeps no heartbeat. */
export const onDeadline = 0;

/** In an outcome from such a worker: whichever claim is current. */
export const anyToken = 0;

/** The outcome that gives a job back with no attempt used. */
export function unfinished({ id, token }: Hold): Outcome {
  return { id, token, unfinished: true };
}
