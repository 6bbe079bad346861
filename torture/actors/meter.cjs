// Preloaded in every thread of an actor, since only a thread can collect and weigh its own heap.
const { appendFileSync } = require('node:fs');
const { isMainThread, workerData } = require('node:worker_threads');

const { history, by, sampleMs } = JSON.parse(process.env.TORTURE_SCRIPT);
// The engine's thread is the one that is handed a port. The others hold nothing between tasks.
const thread = isMainThread ? 'main' : workerData?.port && 'engine';

function weigh() {
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  const gauges = { [`${thread} heap`]: heapUsed, ...(isMainThread && { resident: rss }) };
  appendFileSync(history, `\n${JSON.stringify([Date.now(), by, 'memory', { gauges }])}`);
}

if (thread) setInterval(weigh, sampleMs).unref();
