// The hub's server: it takes the site's link, serves a worker, and shuffles reports.
import { queueName } from '../story.js';
import { eventually, note, openNode, ready, script, serveNode } from './part.js';
import { takeStock } from './shared-state.js';

/** A release that has met one fault after another rests for up to five minutes. */
const releasePatienceMs = 330_000;

const waybill = await openNode();
const queue = waybill.queue(queueName);

ready(
  {
    async takeStock() {
      await eventually(async () => (await waybill.shuffler.topics())[0].releasing === 0, releasePatienceMs);
      const isOpen = ([state, count]) => state !== 'done' && count !== 0;
      await eventually(async () => !Object.entries(await queue.counts()).some(isOpen), script.patienceMs);
      note('counts', { open: Object.entries(await queue.counts()).filter(isOpen) });
      await takeStock(waybill);
    },
  },
  { port: await serveNode(waybill) },
);
