import { WaybillError } from '../../support/errors.js';
import { isId } from '../../support/ids.js';
import { checkName, quote } from '../../support/names.js';
import type { NewJob } from './add-options.js';
import { BulkAdd, idsOf } from './bulk-add.js';
import { Queue } from './queue.js';
import type { Session } from './session.js';

export interface FlowJob extends NewJob<unknown> {
  /** A name, or a queue whose schema then checks the payload. */
  queue: string | Pick<Queue, 'name' | 'pause'>;
  /** What later jobs of this flow call it in their `after`. */
  name?: string;
}

export async function addFlow(session: Session, items: unknown, options: unknown): Promise<string[]> {
  const bulkAdd = new BulkAdd(session, 'addFlow()', items, options);
  const named = new Map<unknown, string>();
  const toId = (input: unknown) => {
    const id = named.get(input) ?? input;
    if (typeof id === 'string' && isId(id.toLowerCase())) return id;
    throw invalid(`${quote(input)} is neither a job's id nor the name of an earlier item. List inputs first`);
  };

  for (const { queue, name, ...item } of bulkAdd.items as FlowJob[]) {
    const destination =
      queue instanceof Queue ? Queue.producerOf(queue) : { queue: checkName('queue', queue), schema: undefined };
    if (Array.isArray(item.after)) item.after = item.after.map(toId);
    const { id } = bulkAdd.add(destination, item);
    if (named.has(name)) throw invalid(`two items have the name ${quote(name)}`);
    if (name !== undefined) named.set(name, id);
  }
  await bulkAdd.checkSchemas();
  return bulkAdd.send('flow', async (parts) => idsOf(bulkAdd.jobs, await session.queues.addFlow({ parts })));
}

function invalid(problem: string): WaybillError {
  return new WaybillError('INVALID_ARGUMENT', `addFlow(): ${problem}.`);
}
