// A node in the middle of a bad morning, for looking at the dashboard. Its work is real, on a clock that runs fast.
import { join } from 'node:path';
import { open, PermanentError } from '../dist/index.js';
import { TestClock } from '../dist/testing.js';

const stepMs = 2500;
const minutes = 17;

const between = (least, most) => least + Math.floor(Math.random() * (most - least + 1));
const some = (count, make) => Array.from({ length: Math.max(0, Math.round(count)) }, () => make());

export async function openSampleNode(folder) {
  const clock = new TestClock(Date.now() - minutes * 60_000);
  const waybill = await open(join(folder, 'data'), { clock });
  const spend = (ms) => new Promise((resolve) => clock.after(ms, resolve));
  const [emails, webhooks, thumbnails, scans, invoices, exports] =
    'emails webhooks thumbnails scans/site-7 invoices exports'.split(' ').map((name) => waybill.queue(name));

  await webhooks.configure({ attempts: 3, backoff: { delay: '5s', factor: 2 }, timeout: '30s' });
  await scans.configure({ sticky: true });
  await emails.schedule('weekly-digest', {
    cron: '0 8 * * 1',
    timezone: 'Europe/Berlin',
    data: { template: 'digest' },
  });
  await exports.schedule('ledger', { every: '5m', data: { table: 'ledger', format: 'parquet' } });

  emails.work(() => ({ accepted: true }), { concurrency: 20 });
  exports.work(() => ({ rows: between(1000, 9000) }));
  thumbnails.work(() => spend(stepMs), { concurrency: 8 });
  webhooks.work(deliver, { concurrency: 8 });
  scans.work(
    async (job) => {
      for (const page of [1, 2, 3, 4]) {
        await spend(3 * stepMs);
        job.log(`read page ${page} of 4`);
        await job.progress(page / 4);
      }
      return { pages: 4 };
    },
    { concurrency: 4 },
  );

  let order = 48_000;
  const steps = (minutes * 60_000) / stepMs;
  for (let step = 0; step < steps; step++) {
    const late = Math.max(0, step / steps - 0.5) * 2;
    const email = () => ({ data: { template: 'receipt', order: order++ } });
    const image = () => ({ data: { image: `uploads/${order++}.jpg`, widths: [160, 640] } });
    await emails.addMany(some(between(14, 22) + 7 * Math.sin(step / 22), email));
    await thumbnails.addMany(some(between(4, 9) + 7 * late, image));
    const url = `https://${late > 0.6 && step % 6 === 0 ? 'erp' : 'shop'}.example.com/hooks/orders`;
    await webhooks.add({
      url,
      event: 'order.paid',
      order: { id: order++, total: between(900, 24_000) / 100, paid: true },
    });
    if (step % 4 === 0) await scans.add({ scan: order++, dpi: 600 }, { key: `customer-${between(1, 30)}` });
    if (late > 0.5 && step % 3 === 0) await invoices.add({ invoice: `INV-${order++}`, currency: 'EUR' });
    await clock.advance(stepMs);
  }
  return { waybill, clock };
}

function deliver({ data, log }) {
  log(`POST ${data.url}`);
  if (data.order.total > 239.5) throw new PermanentError('the endpoint answered 410 Gone');
  if (!data.url.includes('erp')) return { status: 200 };
  throw new Error('erp.example.com answered 503 Service Unavailable', { cause: new Error('upstream timed out') });
}
