import { sql } from 'kysely';
import type { FileMessage, Files } from '../../blobs/messages.js';
import { audiences } from '../../blobs/rules/access.js';
import { attachFiles, loadFiles, weightOfFiles } from '../../blobs/rules/files.js';
import { dropHolders, dropRef } from '../../blobs/rules/refs.js';
import type { Params } from '../../db/statement.js';
import type { Transaction } from '../../db/transaction.js';
import { demand, WaybillError } from '../../support/errors.js';
import { limits } from '../../support/limits.js';
import { quote } from '../../support/names.js';
import { scoped, unscoped } from '../../support/scope.js';
import { application, type Caller } from '../../support/service.js';
import { jobTakenError } from '../errors.js';
import type { AttachRequest } from '../messages.js';
import { statement } from '../tables.js';
import { updateHeld } from './held.js';
import type { Entry } from './insert.js';

// A job's files count towards its `outsideBytes`, so a job that has none is never looked up here.

export const givenTo = (id: string) => scoped('job', id);
export const attachedTo = (id: string) => scoped('attached', id);
const holdersOf = (ids: string[]) => ids.flatMap((id) => [givenTo(id), attachedTo(id)]);

/** Whoever may see a job may read its files. */
export function audiencesOf(queue: string, owner: string): string[] {
  return owner === application.name ? [audiences.queue(queue)] : [audiences.queue(queue), audiences.caller(owner)];
}

const growHeld = statement((db, $: Params<Omit<AttachRequest, 'file'> & { bytes: number }>) =>
  updateHeld(db, $)
    .set({ outsideBytes: sql`outside_bytes + ${$.bytes}` })
    .returning('owner'),
);

export async function storeFiles(tx: Transaction, entries: Entry[]): Promise<void> {
  const withFiles = entries.filter(({ job, latest = job }) => latest.files);
  for (const [caller, own] of Map.groupBy(withFiles, ({ caller }) => caller)) {
    const attachments = own.map(({ id, queue, job, latest = job }) => ({
      holder: givenTo(id),
      audiences: audiencesOf(queue, caller.name),
      files: latest.files?.items ?? [],
    }));
    await attachFiles(tx, caller, attachments);
  }
}

/** Gives a running job one more file, in place of any that was attached under that name. */
export async function attachFile(tx: Transaction, caller: Caller, request: AttachRequest): Promise<void> {
  const { id, queue } = request;
  const file = request.file as FileMessage;
  const job = await tx.first(growHeld, { ...request, bytes: weightOfFiles({ items: [file] }) });
  if (!job) throw jobTakenError(id);

  const present = await loadFiles(tx, holdersOf([id]));
  const namesake = present.find(({ name }) => name === file.name);
  if (namesake?.holder === givenTo(id)) {
    const problem = `The job was added with a file named ${quote(file.name)}, which its next attempt may need`;
    throw new WaybillError('ALREADY_EXISTS', `${problem}. Attach this one under another name.`);
  }
  demand(namesake !== undefined || present.length < limits.maxFiles, `A job may have ${limits.maxFiles} files`);
  if (namesake?.id === file.id) return;

  if (namesake) await dropRef(tx, namesake);
  await attachFiles(tx, caller, [{ holder: attachedTo(id), audiences: audiencesOf(queue, job.owner), files: [file] }]);
}

/** By job id. With `only`, those that it was added with, or those that were attached. */
export async function filesOf(tx: Transaction, ids: string[], only?: typeof givenTo): Promise<Map<string, Files>> {
  const byJob = new Map<string, Files>();
  for (const { holder, ...file } of await loadFiles(tx, only ? ids.map(only) : holdersOf(ids))) {
    byJob.getOrInsertComputed(unscoped(holder), () => ({ items: [] })).items.push(file);
  }
  return byJob;
}

export async function dropFiles(tx: Transaction, ids: string[]): Promise<void> {
  if (ids.length > 0) await dropHolders(tx, { holders: holdersOf(ids) });
}
