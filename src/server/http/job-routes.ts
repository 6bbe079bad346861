import { Queues, Work } from '../../generated/waybill/v1/queue_pb.js';
import { readAddOptions } from '../../queue/client/add-options.js';
import { readSnooze } from '../../queue/client/options.js';
import { toFacts } from '../../queue/client/records.js';
import { jobTakenError, unknownJobError } from '../../queue/errors.js';
import { encodeError, type JobError } from '../../queue/job-error.js';
import type { JobMessage, NewJob, Outcome } from '../../queue/messages.js';
import { WaybillError } from '../../support/errors.js';
import { isId } from '../../support/ids.js';
import { parseUntrusted } from '../../support/json-text.js';
import { limits, maxInt32 } from '../../support/limits.js';
import { check, duration, positiveDuration, wholeNumber } from '../../support/options.js';
import { z } from '../../support/zod.js';
import { settleJobs, takeJobs } from '../deadline-work.js';
import type { FrontDesk } from '../front-desk.js';
import { payloadOf, readFiles, showFiles, withPayloads } from './bodies.js';
import { addQuery, fromQuery } from './job-query.js';
import type { Incoming, Route } from './route.js';
import { anyValue, claimedJobs, emptyObject, inputPage, jobRecord, newJobId, thrownError } from './shapes.js';

const wait = duration.refine((ms) => !(ms > 300_000), 'expected at most 5 minutes');
const lease = positiveDuration.default(30_000);
const token = wholeNumber(1, maxInt32);

const claimQuery = z.object({ max: wholeNumber(1, 1000).default(1), wait: wait.default(20_000), lease });
const readQuery = z.object({ wait: wait.default(0) });
const inputsQuery = z.object({ from: wholeNumber(0, maxInt32).default(0) });
const heldQuery = z.object({ token, lease, permanent: z.boolean().optional() });

const tokenHelp = 'The token that came with the claim. Required.';
const leaseHelp = 'How long from now the job stays yours. Default 30s.';

/** Routes that read well in curl. */
export function jobRoutes(desk: FrontDesk): Route[] {
  return [addRoute(desk), readRoute(desk), claimRoute(desk), inputsRoute(desk), ...heldRoutes(desk)];
}

function addRoute(desk: FrontDesk): Route {
  return {
    method: 'POST',
    path: '/v1/queues/:queue/jobs',
    summary: 'Add a job. The body is its payload. A repeat with the same Idempotency-Key header adds nothing.',
    query: addQuery,
    takes: anyValue,
    gives: newJobId,
    status: 201,
    async handle(incoming) {
      const { visit, params, headers } = incoming;
      const { queue } = params;
      const { file, ...query } = incoming.query;
      const options = Object.keys(query).length > 0 ? readAddOptions(fromQuery(query), 'The query') : undefined;
      const job: NewJob = { id: desk.mintId(), ...payloadOf(incoming), ...options };
      if (file !== undefined) job.files = readFiles(file);
      if (headers['idempotency-key']) job.idempotencyKey = headers['idempotency-key'].toString();
      if (job.json === undefined && job.bytes === undefined) {
        throw new WaybillError('INVALID_PAYLOAD', 'The body is the payload, and is empty. Send null for no data.');
      }

      const { ids } = await desk.call(Queues.method.add, { queue, jobs: [job] }, visit);
      return `{"id":"${ids[0] ?? job.id}"}`;
    },
  };
}

function readRoute(desk: FrontDesk): Route {
  return {
    method: 'GET',
    path: '/v1/queues/:queue/jobs/:id',
    summary: 'Read a job.',
    query: { wait: 'First wait up to this long for it to end.' },
    gives: jobRecord,
    async handle({ visit, params: { queue, id }, query }) {
      const { wait: waitMs } = check(readQuery, query, 'The query');
      const read = waitMs > 0 ? Queues.method.awaitEnd : Queues.method.get;
      const { job } = isId(id) ? await desk.call(read, { queue, id, waitMs }, visit) : {};
      if (!job) throw unknownJobError(queue, id);
      return describeJob(job);
    },
  };
}

function describeJob({ data, result, progress, ...rest }: JobMessage): string {
  return withPayloads(
    { ...toFacts(rest), files: showFiles(rest.files) },
    { data, result, progress: { json: progress } },
  );
}

function claimRoute(desk: FrontDesk): Route {
  return {
    method: 'POST',
    path: '/v1/queues/:queue/claim',
    summary: 'Wait for jobs and claim them. Each is yours until its lease ends.',
    query: {
      max: 'The most jobs to claim. Default 1.',
      wait: 'How long to wait for one. Default 20s.',
      lease: leaseHelp,
    },
    gives: claimedJobs,
    async handle({ visit, params: { queue }, query }) {
      const { max, wait: waitMs, lease: deadlineMs } = check(claimQuery, query, 'The query');
      const jobs = await takeJobs(desk, visit, { queue, take: max, waitMs, deadlineMs });
      return `{"jobs":[${jobs.map(({ json, bytes, ...job }) => withPayloads({ ...job, files: job.files && showFiles(job.files) }, { data: { json, bytes } }))}]}`;
    },
  };
}

function inputsRoute(desk: FrontDesk): Route {
  return {
    method: 'GET',
    path: '/v1/queues/:queue/jobs/:id/inputs',
    summary: 'Read a page of the results that a claimed job with hasInputs waited for.',
    query: { from: 'How many have been read already. Default 0.' },
    gives: inputPage,
    async handle({ visit, params: { queue, id }, query }) {
      const { from } = check(inputsQuery, query, 'The query');
      const { results, more } = await desk.call(Work.method.readInputs, { queue, id, from }, visit);
      return `{"inputs":[${results.map((result, at) => withPayloads({ position: from + at }, { result }))}],"more":${more}}`;
    },
  };
}

function heldRoutes(desk: FrontDesk): Route[] {
  const shared = { method: 'POST', gives: emptyObject } as const;

  async function settle({ visit, params: { queue, id }, query }: Incoming, outcome: Partial<Outcome>) {
    const { token, permanent } = check(heldQuery, query, 'The query');
    if ((await settleJobs(desk, visit, queue, [{ id, token, permanent, ...outcome }])).length > 0)
      throw jobTakenError(id);
    return '{}';
  }

  return [
    {
      ...shared,
      path: '/v1/queues/:queue/jobs/:id/extend',
      summary: 'Keep a claimed job for longer.',
      query: { token: tokenHelp, lease: leaseHelp },
      async handle({ visit, params: { queue, id }, query }) {
        const { token, lease: deadlineMs } = check(heldQuery, query, 'The query');
        await desk.call(Work.method.extend, { queue, id, token, deadlineMs }, visit);
        return '{}';
      },
    },
    {
      ...shared,
      path: '/v1/queues/:queue/jobs/:id/complete',
      summary: 'Finish a claimed job. The body, if any, is its result.',
      query: { token: tokenHelp },
      takes: anyValue,
      handle: (incoming) => settle(incoming, payloadOf(incoming)),
    },
    {
      ...shared,
      path: '/v1/queues/:queue/jobs/:id/snooze',
      summary: 'Put a claimed job back, with no attempt used.',
      query: { token: tokenHelp, until: 'A duration, such as 1m, or a time. Required.' },
      handle: (incoming) => settle(incoming, readSnooze(incoming.query.until)),
    },
    {
      ...shared,
      path: '/v1/queues/:queue/jobs/:id/fail',
      summary: 'Fail this attempt. The body is the error: text, or an object with a message.',
      query: { token: tokenHelp, permanent: 'If true, the job is dead whatever attempts it has left.' },
      takes: thrownError,
      handle: (incoming) => settle(incoming, { error: errorOf(incoming.body?.toString() ?? '') }),
    },
  ];
}

const describedError = z.looseObject({ message: z.string() });

/** A failure is recorded whatever its body is. */
function errorOf(text: string): string {
  let value: unknown = text || 'The worker gave no reason.';
  try {
    value = parseUntrusted(text, 'The error', limits.maxPayloadBytes);
  } catch {
    // It is plain text.
  }
  if (!describedError.safeParse(value).success) return encodeError(typeof value === 'string' ? value : text);
  const { name = 'Error', message, stack, code } = value as JobError;
  return encodeError(Object.assign(new Error(), { name, message, stack, code }));
}
