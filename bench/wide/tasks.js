import assert from 'node:assert';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { open } from '../../dist/index.js';
import { seal } from '../../dist/report.js';
import { inParallel } from '../callers.js';

// A task is given its size `n`, a `name` of its own, `inputs`, and the library to set things up with. It gives the
// step to time, as one of these two. An interface that lacks the method has no figure.

const once = (method, ...args) => ({ method, calls: [args] });
const each = (method, calls, width) => ({ method, calls, width });
const expecting = (result, step) => ({ ...step, check: ([actual]) => assert.equal(actual, result) });

const adds =
  (optionsOf, width) =>
  ({ n, name, inputs }) => {
    const tenants = inputs.tenants(n);
    return each(
      'add',
      inputs.records(n).map((data, at) => [name, data, optionsOf?.(tenants[at], inputs)]),
      width,
    );
  };

async function fill({ n, name, inputs, waybill }, optionsOf) {
  const tenants = inputs.tenants(n);
  return waybill.queue(name).addMany(inputs.records(n).map((data, at) => ({ data, ...optionsOf?.(tenants[at]) })));
}

const works =
  ({ config, optionsOf, method = 'work', fail } = {}) =>
  async (context) => {
    if (config) await context.waybill.queue(context.name).configure(config);
    await fill(context, optionsOf);
    return once(method, context.name, context.n, { fail });
  };

const byId = (method, before) => async (context) => {
  const ids = await fill(context);
  await before?.(context);
  return each(
    method,
    ids.map((id) => [context.name, id]),
  );
};

const manages = (action, state) => async (context) => {
  await fill(context);
  if (state === 'cancelled') await context.library.manage(context.name, 'cancel', 'waiting');
  return once('manage', context.name, action, state);
};

const flowsOf = ({ n, name, inputs }) => inputs.times(n / 10, () => [name, inputs.records(10)]);
const schedulesOf = ({ n, name, inputs }) =>
  inputs.times(n, (at) => [name, `s${at}`, `${inputs.below(60)} ${inputs.below(24)} 1 1 *`]);

async function keysOfPool({ n, name, inputs, waybill }) {
  for (const id of ['a', 'b', 'c']) await waybill.placement.pool(name).join({ id });
  return inputs.keys(n).map((key) => [name, key]);
}

function fileOf({ n, name, inputs, scratch }) {
  writeFileSync(join(scratch, name), inputs.content(n * 2 ** 15));
  return join(scratch, name);
}

const contentsOf = ({ n, inputs }) => inputs.sizes(n, 100, 100_000).map(inputs.content);
const smallBlobs = (method) => async (context) =>
  each(
    method,
    (await inParallel(contentsOf(context), (bytes) => context.library.putBytes(bytes))).map((id) => [id]),
  );

function entriesOf({ n, name, inputs }) {
  const values = inputs.records(n);
  return inputs.keys(n).map((key, at) => ({ key: `${name}/${key}`, value: values[at] }));
}

const onEntries = (step) => async (context) => {
  const entries = entriesOf(context);
  await context.library.putMany(entries);
  return step(context, entries);
};

async function analyzerKey() {
  const vendor = await open(':memory:', { thread: false });
  await vendor.analyzer.configure('any');
  return vendor.analyzer.publicKey().finally(() => vendor.close());
}

/** The usual size is 1,000 unless a task has its own. */
export const tasks = {
  'Add jobs': adds(),
  'Add, one caller': Object.assign(adds(undefined, 1), { usual: 200 }),
  'Add to 100 queues': ({ n, name, inputs }) =>
    each(
      'add',
      inputs.records(n).map((data) => [`${name}-${inputs.below(100)}`, data]),
    ),
  'Add with a delay and priority': adds((_, { below }) => ({ delay: 1e7 + below(1e7), priority: below(10) })),
  'Add with a key': adds((key) => ({ key })),
  'Add with dedupe': adds((id) => ({ dedupe: { id } })),
  'Add with debounce': adds((id) => ({ debounce: { id, delay: '1h' } })),
  'Add in one call': ({ n, name, inputs }) => once('addMany', name, inputs.records(n)),
  'The same with dedupe': ({ n, name, inputs }) => once('addNew', name, inputs.records(n)),
  'Add jobs in flows of 10': (context) => each('addFlow', flowsOf(context)),

  'Work jobs': works(),
  'Work, with keys of uneven share': works({ optionsOf: (key) => ({ key }) }),
  'The same, sticky': works({ config: { sticky: true }, optionsOf: (key) => ({ key }) }),
  'Work under limits': works({ config: { globalConcurrency: 100, rateLimit: { max: 1e6, per: '1s' } } }),
  'Work and fail': works({ config: { attempts: 1 }, fail: true }),
  'Work, with a log line and progress': works({ method: 'workAndReport' }),
  'Work in batches': works({ method: 'workBatches' }),
  'Work, a command for each': Object.assign(works({ method: 'runCommands' }), { usual: 100 }),
  async 'Work flows'(context) {
    await inParallel(flowsOf(context), (args) => context.library.addFlow(...args));
    return once('work', context.name, context.n);
  },

  'Get jobs': byId('getJob'),
  'Await results': byId('result', ({ library, name }) => library.work(name)),
  'Cancel by id': byId('cancelJob'),
  async 'Count, among that many'(context) {
    await fill(context);
    return once('counts', context.name);
  },
  async 'List jobs'(context) {
    await fill(context);
    return expecting(context.n, once('listJobs', context.name));
  },
  'Cancel a state': manages('cancel', 'waiting'),
  'Retry a state': manages('retry', 'cancelled'),
  'Purge a state': manages('purge', 'cancelled'),
  'Add in one call, and see the events'({ n, name, inputs, library }) {
    const records = inputs.records(n);
    return once('seeEvents', name, n, () => library.addMany(name, records));
  },
  'Set schedules': (context) => each('schedule', schedulesOf(context)),
  async 'List schedules'(context) {
    await inParallel(schedulesOf(context), (args) => context.library.schedule(...args));
    return expecting(context.n, once('listSchedules', context.name));
  },

  'Assign keys': async (context) => each('assign', await keysOfPool(context)),
  async 'Look keys up'(context) {
    const keys = await keysOfPool(context);
    await inParallel(keys, (args) => context.library.assign(...args));
    return each('lookup', keys);
  },
  'Win elections': ({ n, name, inputs }) =>
    each(
      'elect',
      inputs.times(n, (at) => [`${name}-${at}`]),
    ),
  'Issue and redeem permits': ({ n, name, inputs }) =>
    each(
      'usePermit',
      inputs.records(n).map((value) => [name, value]),
    ),
  'Set and get checksums': ({ n, name, inputs }) =>
    each(
      'useChecksum',
      inputs.keys(n).map((key) => [name, key]),
    ),
  'Create tokens': Object.assign(
    ({ n, name, inputs }) =>
      each(
        'createToken',
        inputs.times(n, (at) => [`${name}-${at}`]),
      ),
    { usual: 100 },
  ),

  'Put a file, 32 KiB an item': (context) => once('putFile', fileOf(context)),
  async 'Save that file'(context) {
    const path = fileOf(context);
    return once('saveFile', await context.library.putFile(path), `${path}.copy`);
  },
  async 'Read ranges of 4 KiB'(context) {
    const id = await context.library.putFile(fileOf({ ...context, n: 1000 }));
    const starts = context.inputs.times(context.n, () => context.inputs.below(999 * 2 ** 15));
    return each(
      'readBytes',
      starts.map((start) => [id, { start, end: start + 4095 }]),
    );
  },
  'Put blobs of up to 100 KB': (context) =>
    each(
      'putBytes',
      contentsOf(context).map((bytes) => [bytes]),
    ),
  'Read those': smallBlobs('readBytes'),
  'Delete those': smallBlobs('deleteBlob'),
  'Add jobs with such a file': (context) =>
    each(
      'addWithFile',
      contentsOf(context).map((bytes) => [context.name, bytes]),
    ),

  'Put keys': (context) =>
    each(
      'put',
      entriesOf(context).map(({ key, value }) => [key, value]),
    ),
  'Put keys in one call': (context) => once('putMany', entriesOf(context)),
  'Get keys': onEntries((_, entries) =>
    each(
      'get',
      entries.map(({ key }) => [key]),
    ),
  ),
  'List keys': onEntries(({ n, name }) => expecting(n, once('listKeys', `${name}/**`))),
  'Delete by an expression': onEntries(({ name }) => once('deleteKeys', `${name}/**`)),
  'Put in one call, and watch'(context) {
    const entries = entriesOf(context);
    return once('seeChanges', `${context.name}/**`, context.n, () => context.library.putMany(entries));
  },

  'Submit reports': Object.assign(
    async ({ n, name, inputs, waybill: { shuffler }, sinkUrl }) => {
      await shuffler.configure(name, { to: { url: sinkUrl } });
      const keys = { shuffler: await shuffler.publicKey(), analyzer: await analyzerKey() };
      const reports = inputs.tenants(n).map((value) => ({ topic: name, crowd: `os-${inputs.below(5)}`, value }));
      return each('submit', await inParallel(reports, async (report) => [await seal(report, keys)]));
    },
    { usual: 200 },
  ),
};
