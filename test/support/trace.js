import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { start } from './processes.js';
import { temporaryFolder } from './targets.js';

const syncs = 'fsync,fdatasync';
const fromHex = (text) => Buffer.from(text.replaceAll('\\x', ''), 'hex').toString('latin1');

/**
 * Traces the writes and syncs of running processes, in one order. Each sync is held up for a moment, so that
 * whatever doesn't wait for it overtakes it. Gives the way to stop, which gives the calls.
 */
export async function traceDisk(pids) {
  const output = join(temporaryFolder(), 'trace');
  const tracer = start('strace', [
    ...['-f', '-y', '-xx', '-s', '1000000', '-o', output, '-p', pids.join()],
    ...['-e', `trace=${syncs},write,pwrite64`, '-e', `inject=${syncs}:delay_enter=10ms`],
  ]);
  await expect.poll(() => tracer.stderr.match(/attach/g)?.length).toBeGreaterThanOrEqual(pids.length);
  return async () => {
    tracer.kill('SIGINT');
    await tracer.exited;
    return parse(readFileSync(output, 'utf8'));
  };
}

/** A call has the `path` of its file, any `bytes` as Latin-1, and the lines on which it `began` and `ended` well. */
function parse(trace) {
  const [calls, latestOf] = [[], new Map()];
  for (const [line, text] of trace.split('\n').entries()) {
    const [thread] = text.split(' ', 1);
    const [, name, path, bytes = ''] = /^\d+ +(\w+)\(\d+<([^>]*)>(?:, "([^"]*)")?/.exec(text) ?? [];
    if (name) {
      calls.push({ isSync: name.endsWith('sync'), path: fromHex(path), bytes: fromHex(bytes), began: line });
      latestOf.set(thread, calls.at(-1));
    }
    if (!/\) += \d+( \(DELAYED\))?$/.test(text.slice(-40))) continue;
    if (latestOf.has(thread)) latestOf.get(thread).ended = line;
    latestOf.delete(thread);
  }
  return calls;
}
