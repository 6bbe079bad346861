import { demand } from '../support/errors.js';
import { isId } from '../support/ids.js';
import { parseUntrusted } from '../support/json-text.js';
import { limits, maxInt32 } from '../support/limits.js';
import { checkKey, checkName, quote } from '../support/names.js';
import { checkSize, type Payload } from '../support/payload.js';
import { onDeadline } from './hold.js';
import type { JobError } from './job-error.js';
import { isKeyedId } from './keyed-id.js';
import type * as messages from './messages.js';
import { isState, jobStates } from './states.js';

// What the client classes guarantee, checked again for requests that come over a network.

export function checkId({ id }: { id: string }): void {
  if (!isId(id)) demand(false, `A job's id is a lower-case UUID, not ${quote(id)}`);
}

function checkState(state: string): void {
  demand(isState(state), `A state is one of ${jobStates.join(', ')}`);
}

export function checkPayload({ json, bytes }: Payload, what: string): void {
  demand(json === undefined || bytes === undefined, 'Give json or bytes, not both');
  if (json !== undefined) parseUntrusted(json, what, limits.maxPayloadBytes);
  if (bytes !== undefined) checkSize(bytes.length, what, limits.maxPayloadBytes);
}

function checkSettings(settings: messages.QueueSettings & messages.RunSettings): void {
  const { attempts = 1, backoffFactor = 1, timeoutMs, loneLosses = 1, globalConcurrency = 1, trace = '' } = settings;
  demand(trace.length <= 55, 'trace is a W3C traceparent');
  demand(
    Math.min(attempts, loneLosses, globalConcurrency, backoffFactor) >= 1,
    'attempts, loneLosses, globalConcurrency and backoffFactor start at 1',
  );
  demand(timeoutMs !== 0, 'For no timeout, leave timeoutMs out');
}

export function checkContent(job: messages.ScheduledJob): void {
  demand(job.json !== undefined || job.bytes !== undefined, 'A job needs json or bytes');
  demand((job.priority ?? 0) >= -maxInt32, 'The priority is too low');
  if (job.key !== undefined) checkKey('key', job.key);
  checkPayload(job, 'The payload');
}

export function checkError(json: string): void {
  const error = parseUntrusted(json, 'The error', limits.maxPayloadBytes) as Partial<JobError> | null;
  const { name = '', message, stack = '' } = error ?? {};
  demand(
    [name, message, stack].every((text) => typeof text === 'string'),
    'An error is a JSON object of texts, with a message',
  );
}

function checkScheduleName({ name }: { name: string }): void {
  checkKey('schedule name', name);
}

function checkQueue({ queue }: { queue: string }): void {
  checkName('queue', queue);
}

function checkJobRequest(request: messages.JobRequest): void {
  checkQueue(request);
  checkId(request);
}

/** By message name. A message's own messages are checked too. */
export const queueChecks = {
  AddRequest: checkQueue,
  QueueRequest: checkQueue,
  ConfigureRequest: checkQueue,
  JobRequest: checkJobRequest,
  ExtendRequest: checkJobRequest,
  Hold: checkId,
  RunSettings: checkSettings,
  QueueSettings: checkSettings,

  NewJob(job: messages.NewJob) {
    checkId(job);
    demand(!isKeyedId(job.id), 'Version 8 UUIDs are kept for idempotency keys. Use version 7');
    checkContent(job);
    const { runAt = 0, startBy = 0, dedupe, debounce, after } = job;
    demand(Math.max(runAt, startBy) <= limits.lastTime, 'runAt or startBy is after the year 9999');
    if (dedupe !== undefined) checkKey('dedupe id', dedupe);
    if (debounce !== undefined) checkKey('debounce id', debounce);
    demand(
      debounce === undefined || (dedupe ?? job.dedupeForMs ?? after) === undefined,
      'debounce goes with neither dedupe nor after',
    );
  },

  After({ ids }: { ids: string[] }) {
    for (const id of ids) checkId({ id });
  },

  ReleaseDedupeRequest: ({ dedupe }: { dedupe: string }) => checkKey('dedupe id', dedupe),
  ReadInputsRequest: checkJobRequest,
  RateLimit: ({ max, perMs }: messages.RateLimit) => demand(max >= 1 && perMs >= 1, 'max and perMs start at 1'),
  ScheduledJob: checkContent,
  DeleteScheduleRequest: checkScheduleName,
  ListSchedulesRequest: ({ afterName }: { afterName: string }) => afterName && checkScheduleName({ name: afterName }),

  SetScheduleRequest(request: messages.SetScheduleRequest) {
    checkScheduleName(request);
    demand(request.job !== undefined && request.timing !== undefined, 'A schedule needs a job and a timing');
  },

  Timing({ cron, timezone }: messages.Timing) {
    for (const text of [cron, timezone]) if (text !== undefined) checkKey('cron expression or time zone', text);
  },

  ListRequest(request: messages.ListRequest) {
    checkQueue(request);
    checkState(request.state);
  },

  Selection({ queue, id, state }: messages.Selection) {
    checkQueue({ queue });
    demand((id === undefined) !== (state === undefined), 'Give either id or state');
    if (id !== undefined) checkId({ id });
    if (state !== undefined) checkState(state);
  },

  ExchangeRequest(request: messages.ExchangeRequest) {
    checkQueue(request);
    const { clientId, take, deadlineMs } = request;
    demand(
      clientId === onDeadline ? take === 0 || !!deadlineMs : deadlineMs === undefined,
      'Give clientId or deadlineMs',
    );
  },

  Outcome(outcome: messages.Outcome) {
    checkId(outcome);
    checkPayload(outcome, 'The result');
    demand((outcome.snoozeUntil ?? 0) <= limits.lastTime, 'snoozeUntil is after the year 9999');
    if (outcome.error !== undefined) checkError(outcome.error);
  },

  AttachRequest(request: messages.AttachRequest) {
    checkJobRequest(request);
    demand(request.file !== undefined, 'Give a file');
  },

  ReportRequest(request: messages.ReportRequest) {
    const { progress, lines, firstLine } = request;
    checkJobRequest(request);
    if (progress !== undefined) parseUntrusted(progress, 'The progress', limits.maxProgressBytes);
    demand(
      lines.length <= limits.maxLogLines && lines.every(({ length }) => length <= limits.maxLogLineLength),
      `Send up to ${limits.maxLogLines} lines, of up to ${limits.maxLogLineLength} characters`,
    );
    demand(firstLine + lines.length <= maxInt32, 'firstLine is too high');
  },

  ReviewRequest({ queues }: messages.ReviewRequest) {
    for (const queue of queues) checkQueue({ queue });
  },
};
