import { expect, test } from 'vitest';
import { Queues } from '../../dist/generated/waybill/v1/queue_pb.js';
import { open } from '../../dist/index.js';
import { keptFailures } from '../../dist/queue/rules/failures.js';
import { seal } from '../../dist/report.js';
import { maxRequestBytes } from '../../dist/server/check-request.js';
import { sizeClasses } from '../../dist/shuffler/format/layers.js';
import { foreverMs } from '../../dist/support/duration.js';
import { limits } from '../../dist/support/limits.js';
import { range } from '../support/helpers.js';
import { startNode } from '../support/reports.js';
import { codeIn, rowsOf } from './manual.js';

const units = { bytes: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
Object.assign(units, { ms: 1, min: 60_000, day: 864e5, years: 365.25 * 864e5 });

function amountOf(text) {
  const [number, unit] = text.replaceAll(',', '').split(' ');
  return number.includes('-') ? Date.parse(number) : Number(number) * (unit ? units[unit] : 1);
}

const rows = rowsOf('docs/limits.md').map(({ cells: [what, limit, past] }) => {
  return { what, limit: amountOf(limit), code: codeIn(past)[0] };
});

function rowOf(words) {
  const matching = rows.filter(({ what }) => what.includes(words));
  expect(matching, words).toHaveLength(1);
  return matching[0];
}

/** By some words of its row, each entry of `limits`. */
const named = {
  'A payload or': 'maxPayloadBytes',
  'The results that travel': 'maxPayloadBytes',
  'An HTTP body': 'maxPayloadBytes',
  'Levels of nesting': 'maxPayloadDepth',
  'Jobs in one `addMany`': 'maxJobsPerAdd',
  "Ids in one job's": 'maxJobsPerAdd',
  'Ids in all': 'maxInputsPerAdd',
  'Bytes in one': 'maxBytesPerAdd',
  'A progress': 'maxProgressBytes',
  'Lines in': 'maxLogLines',
  'in a line of': 'maxLogLineLength',
  "A worker's concurrency": 'maxConcurrency',
  'Readers of': 'maxWatchers',
  'shortest `every`': 'minEveryMs',
  'Missed ticks': 'maxMissedTicks',
  'The [name]': 'maxNameBytes',
  'A key or': 'maxKeyBytes',
  'The latest time': 'lastTime',
  'shortest `lease`': 'minLeaseMs',
  'longest `lease`': 'maxLeaseMs',
  'A blob': 'maxBlobBytes',
  '`bytes()`': 'maxBytesInMemory',
  'Files of': 'maxFiles',
  'value of a key': 'maxValueBytes',
  'value of a permit': 'maxPermitBytes',
  Labels: 'maxLabels',
  'Queues of': 'maxLinkQueues',
  'Key expressions of': 'maxLinkExpressions',
  'Those of them': 'maxLinkExpressions',
  'lowest `bandwidth`': 'minBandwidth',
  overlaps: 'maxLinkChannels',
  'Nodes that link': 'maxNodesPerToken',
  'Different expressions': 'maxScopesPerToken',
  'unread replies': 'maxHeldBytes',
};

const elsewhere = {
  'Errors that are kept': keptFailures,
  'A duration': foreverMs,
  'A gRPC request, unless': maxRequestBytes(Queues.method.get),
  'A gRPC request that adds': maxRequestBytes(Queues.method.add),
  'The sealed reports': Math.max(...sizeClasses.shuffler),
};

const text = (length) => 'x'.repeat(length);
const names = (count) => range(count).map((n) => `n${n}`);
const report = { topic: 'topic', value: 1 };
const configure = (node, settings) => node.shuffler.configure('topic', { development: true, ...settings });

/** Each makes a call of size `n`. It must succeed at the limit, and fail one step past it with the row's code. */
const trials = {
  'A payload or': (n, { queue }) => queue.add(new Uint8Array(n)),
  'Levels of nesting': (n, { queue }) => queue.add(JSON.parse('['.repeat(n) + ']'.repeat(n))),
  'A priority': (priority, { queue }) => queue.add(1, { priority }),
  "A worker's concurrency": (concurrency, { queue }) => queue.work(() => {}, { concurrency }).close(),
  'shortest `every`': (every, { queue }) => queue.schedule('s', { every }).then(() => queue.unschedule('s')),
  'The [name]': (n, { node }) => node.queue(text(n)),
  'A key or': (n, { queue }) => queue.add(1, { key: text(n) }),
  'A duration': (delay, { queue }) => queue.add(1, { delay }),
  'The latest time': (runAt, { queue }) => queue.add(1, { runAt }),
  'shortest `lease`': async (lease) => (await open(':memory:', { lease, thread: false })).close(),
  'value of a key': (n, { node }) => node.state.put('key', new Uint8Array(n)),
  'value of a permit': (n, { node }) => node.permits('p').issue(text(n - 2)),
  Labels: (n, { node }) =>
    node.placement.join({ id: 'w', labels: Object.fromEntries(names(n).map((name) => [name, 'x'])) }),
  'Queues of': (n, { link }) => link({ forward: names(n) }),
  'Key expressions of': (n, { link }) => link({ state: names(n) }),
  'lowest `bandwidth`': (bandwidth, { link }) => link({ bandwidth }),
  'An HTTP body': (n, { post }) => post('/v1/queues/jobs/jobs', `${' '.repeat(n - 1)}1`),
  'as JSON over HTTP': (n, { post }) => post('/waybill.v1.Queues/Add', '{"queue":"jobs"}'.padEnd(n)),
  'one HTTP claim': (n, { post }) => post(`/v1/queues/empty/claim?wait=0&max=${n}`),
  'The `wait`': (n, { post, queue }) => queue.add(1).then(() => post(`/v1/queues/jobs/claim?wait=${n}`)),
  "A report's value": (n, { keys }) => seal({ ...report, value: text(n - 2) }, keys),
  "A report's crowd": (n, { keys }) => seal({ ...report, crowd: text(n) }, keys),
  'Reports in one': (n, { keys }) => seal(Array(n).fill(report), keys),
  'Values that': (n, { keys }) => seal({ ...report, randomize: { values: range(n), epsilon: 1 } }, keys),
  '`threshold` or': (threshold, { node }) => configure(node, { threshold }),
  '`origins`': (n, { node }) => configure(node, { origins: names(n).map((name) => `https://${name}.example`) }),
};

/** Each gives how much was kept of a stored error that was far too large. */
const cuts = {
  "an error's message": ({ message }) => message.indexOf('…'),
  "a cause's message": ({ cause }) => cause.message.indexOf('…'),
  'Causes that': (error) => JSON.stringify(error).split('"cause"').length - 1,
};

test('limits.md has every limit of the source, and no row that is not held to it', () => {
  expect(new Set(Object.values(named))).toEqual(new Set(Object.keys(limits)));
  for (const [words, name] of Object.entries(named)) expect(rowOf(words).limit, words).toBe(limits[name]);
  for (const [words, value] of Object.entries(elsewhere)) expect(rowOf(words).limit, words).toBe(value);
  const checked = Object.keys({ ...named, ...elsewhere, ...trials, ...cuts }).map(rowOf);
  expect(rows.filter((row) => !checked.includes(row))).toEqual([]);
});

test('a call succeeds at its limit, and fails just past it as limits.md says', async () => {
  const [{ node, server }, hub] = [await startNode(), await startNode()];
  const tools = {
    node,
    queue: node.queue('jobs'),
    keys: { shuffler: await node.shuffler.publicKey(), analyzer: await node.analyzer.publicKey() },
    link: async (options) => (await node.link(hub.to.url, { token: hub.to.token, ...options })).close(),
    async post(path, body) {
      const headers = { authorization: `Bearer ${server.token}`, 'content-type': 'application/json' };
      const response = await fetch(server.httpUrl + path, { method: 'POST', headers, body });
      const reply = await response.json();
      if (!response.ok) throw reply;
    },
  };

  for (const [words, trial] of Object.entries(trials)) {
    const { what, limit, code } = rowOf(words);
    const outcome = (n) =>
      (async () => trial(n, tools))().then(
        () => 'taken',
        (error) => error.code ?? error,
      );
    const past = /shortest|lowest/.test(what) ? limit - 1 : limit + 1;
    expect([await outcome(limit), await outcome(past)], what).toEqual(['taken', code]);
  }
});

test('an error is cut as limits.md says', async () => {
  const queue = (await startNode()).node.queue('jobs');
  queue.work(() => {
    throw range(9).reduce((cause) => new Error(text(2e6), { cause }), undefined);
  });
  const id = await queue.add(1, { attempts: 1 });
  await queue.drained();
  const { error } = await queue.get(id);
  for (const [words, kept] of Object.entries(cuts)) expect(kept(error), words).toBe(rowOf(words).limit);
});
