import { open } from '../dist/index.js';
import { queueName } from './story.js';

/** Records each state that a job enters at the hub, which prunes jobs too soon for anyone to look them up. */
export async function startWitness({ url, token }, { note }, atEnd) {
  const waybill = await open(url, { token, thread: false, onError() {} });
  atEnd(() => waybill.close({ grace: 0 }));
  const queue = waybill.queue(queueName);
  const events = queue.events();
  await events.ready;

  async function follow() {
    let batch = { ids: [] };
    for await (const { type, id } of events) {
      if (type !== batch.state || batch.ids.length === 1000) {
        if (batch.ids.length > 0) note('entered', batch);
        batch = { state: type, ids: [] };
      }
      // Only the last job, which `finish` adds, is cancelled.
      if (type === 'cancelled') return;
      batch.ids.push(id);
    }
  }
  const following = follow();
  return {
    following,
    async finish() {
      await queue.cancel(await queue.add('the end', { delay: '1d' }));
      await following;
    },
  };
}
