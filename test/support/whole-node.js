import { placeOf } from '../../dist/operations/place.js';
import { MiB, noise, sha256 } from './content.js';
import { range } from './helpers.js';

/** A test's place, as backup, copy and doctor take it. */
export const storageOf = ({ url, options }) => placeOf(url, options);

const awkward = 'tab\t line\n return\r \\N \\\\ \b\v\f\x1b "quoted" \'; drop table jobs; -- é 😀';

/** Puts something in every part of a node. */
export async function populate(waybill) {
  const queue = waybill.queue('jobs');
  await queue.configure({ attempts: 1, keep: { done: '1w' } });
  const worker = queue.work((job) => {
    job.log(awkward);
    if (job.data === 'fail') throw new Error(awkward);
    return noise('result', 100);
  });
  const [done] = await queue.addMany([{ data: `${awkward}\0` }, { data: 'fail' }, { data: new Uint8Array() }]);
  await queue.drained();
  await worker.close();

  await queue.addMany(range(1500).map((n) => ({ data: { n }, key: n % 2 ? awkward : undefined, priority: -n })));
  await queue.add(noise('large', 2 * MiB), {
    after: [done],
    dedupe: { id: '\\N' },
    files: { scan: noise('scan', MiB) },
  });
  await queue.schedule(awkward, { cron: '0 0 1 1 *', data: awkward });
  await waybill.blobs.put(noise('blob', MiB), { name: awkward });
  await waybill.state.put(`site/${awkward}`, awkward, { ttl: '1d', files: { note: noise('note', 9) } });
  await waybill.state.put('site/bytes', noise('value', 9));
  await waybill.checksums.set('key', 'doc', awkward);
  await waybill.tokens.create({ name: 'shop', allow: { add: ['jobs'] } });
}

/** All that `populate` has put there, as its users see it. */
export async function survey(waybill) {
  const queue = waybill.queue('jobs');
  const digest = (value) => (value instanceof Uint8Array ? sha256(value) : value);
  const blobs = [];
  for await (const { id, names } of waybill.blobs.list())
    blobs.push([id, names, sha256(await waybill.blobs.bytes(id))]);
  const jobs = await Array.fromAsync(queue.list());
  const ended = await Promise.all(jobs.filter((job) => job.finishedAt).map(({ id }) => queue.get(id)));
  return {
    counts: await queue.counts(),
    jobs: jobs.map(({ id, state, data, key, files }) => [id, state, digest(data), key, Object.keys(files)]).join('\n'),
    ended: ended.map(({ result, errors, logs }) => ({ result: digest(result), errors, logs })),
    schedules: await queue.schedules(),
    blobs,
    state: (await Array.fromAsync(waybill.state.list('**'))).map(({ key, value, stamp }) => [
      key,
      digest(value),
      stamp,
    ]),
    checksum: await waybill.checksums.get('key', 'doc'),
    tokens: await waybill.tokens.list(),
  };
}
