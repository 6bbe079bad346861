import { blobChecks, checkHash } from '../../blobs/checks.js';
import { checkContent, checkError, checkId, checkPayload } from '../../queue/checks.js';
import type { Cargo, ForwardedJob, ReturnedJob } from '../../queue/relay/messages.js';
import { keptFailures } from '../../queue/rules/failures.js';
import { hasEnded } from '../../queue/states.js';
import { checkWrite } from '../../state/checks.js';
import type { EntryMessage } from '../../state/messages.js';
import { isNodeId, ticksPerMs } from '../../state/stamps.js';
import { foreverMs } from '../../support/duration.js';
import { batchLimits, limits, maxInt32 } from '../../support/limits.js';
import { checkKey, checkName } from '../../support/names.js';
import type { Payload } from '../../support/payload.js';
import { expect } from '../errors.js';
import { blockBytes, signatureBytes } from '../files/delta.js';
import type * as messages from '../messages.js';
import { roles } from '../roles.js';

function checkJobs({ jobs }: { jobs: { id: string }[] }): void {
  expect(
    jobs.length <= batchLimits.items && new Set(jobs.map(({ id }) => id)).size === jobs.length,
    'a batch of different jobs',
  );
}

/** By message name, as in each part's checks.ts. */
export const peerChecks = {
  Ticket: checkId,
  Tickets: checkJobs,
  Outcomes: checkJobs,
  InquireRequest: checkJobs,
  Payload: (payload: Payload) => checkPayload(payload, 'An input'),
  Failure: ({ error }: { error: string }) => checkError(error),

  File(file: { name: string; id: string; size: number }) {
    blobChecks.File(file);
    expect(file.size <= limits.maxBlobBytes, 'a smaller file');
  },

  ForwardRequest(request: messages.ForwardRequest) {
    checkName('queue', request.queue);
    checkJobs(request);
  },

  ForwardedJob(job: ForwardedJob) {
    checkId(job);
    checkContent(job);
    expect(/^[0-9a-f]{0,16}$/.test(job.keyScope ?? ''), "a key's scope");
    expect(Math.max(job.runAt ?? 0, job.startBy ?? 0) <= limits.lastTime, 'times before the year 9999');
  },

  ReturnedJob(outcome: ReturnedJob) {
    const { state, attempt, failures, startedAt = 0 } = outcome;
    checkId(outcome);
    checkPayload(outcome, 'The result');
    expect(hasEnded(state) && attempt < maxInt32 / 2 && failures.length <= keptFailures, 'an outcome');
    expect(Math.max(startedAt, ...failures.map(({ at }) => at)) <= limits.lastTime, 'times before the year 9999');
  },

  InquireResponse({ lacking }: { lacking: string[] }) {
    for (const id of lacking) checkId({ id });
  },

  Cargo({ job, queue, origin }: Cargo) {
    checkId({ id: job });
    checkName('queue', queue);
    if (origin) checkKey('origin', origin);
  },

  PrepareRequest({ cargo }: messages.PrepareRequest) {
    const files = cargo.reduce((sum, { files }) => sum + (files?.items.length ?? 0), 0);
    expect(cargo.length <= batchLimits.items && files <= 2 * limits.maxFiles, 'fewer files at once');
  },

  Claim({ blob, job, key }: messages.Claim) {
    checkHash(blob);
    if (job !== undefined) checkId({ id: job });
    if (key !== undefined) checkKey('key', key);
  },

  Basis({ blob, length, block, signatures }: messages.Basis) {
    checkHash(blob);
    const signed = block >= blockBytes.least && signatures.length === Math.floor(length / block) * signatureBytes;
    expect(length <= 4 * 2 ** 20 && (block === 0 || signed), 'a basis');
  },

  ChunksRequest: ({ length }: messages.ChunksRequest) => expect(length <= 2 ** 20, 'fewer chunks at once'),
  Signpost: ({ node, role }: messages.Signpost) => expect(isNodeId(node) && role < roles.length, 'a signpost'),
  SeekRequest: ({ passed }: { passed: string[] }) =>
    expect(passed.length <= batchLimits.items && passed.every(isNodeId), 'fewer hops'),

  SeekResponse({ size = 0, signposts }: messages.SeekResponse) {
    expect(size <= limits.maxBlobBytes && signposts.length <= batchLimits.items, 'a size and a few signposts');
  },

  Copies: ({ copies }: { copies: unknown[] }) => expect(copies.length <= batchLimits.items, 'fewer copies'),

  Copy({ key, blob }: messages.Copy) {
    checkKey('key', key);
    checkHash(blob);
  },
};

/** An entry's check needs the time, so its receiver makes it. */
export function checkEntry(entry: EntryMessage, now: number): void {
  const { stamp, node, expiresAt = 0, files } = entry;
  checkWrite(entry);
  expect(Number.isSafeInteger(stamp) && stamp > 0 && stamp < (now + foreverMs) * ticksPerMs, 'a stamp of this century');
  expect(
    isNodeId(node) && Number.isSafeInteger(expiresAt) && expiresAt >= 0 && expiresAt <= limits.lastTime,
    "a node's id and a time",
  );
  if (!files) return;
  blobChecks.Files(files);
  for (const file of files.items) blobChecks.File(file);
  expect(
    files.items.every(({ size }) => Number.isSafeInteger(size) && size >= 0),
    "each file's size",
  );
}
