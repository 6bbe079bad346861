// The vendor's server, which counts reports.
import { lastReport, topic } from '../story.js';
import { eventually, note, openNode, ready, serveNode } from './part.js';

const waybill = await openNode();
const counts = () => waybill.analyzer.counts(topic);

ready(
  {
    awaitLastReport: () => eventually(async () => (await counts()).some(({ value }) => value.startsWith(lastReport))),
    takeStock: async () => note('counted', { counts: await counts() }),
  },
  { port: await serveNode(waybill) },
);
