import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** A child process whose output is collected. It is killed when the test ends. */
export function start(command, args, { input, ...options } = {}) {
  const child = spawn(command, args, options);
  const run = { child, stdout: '', stderr: '', kill: (signal = 'SIGKILL') => child.kill(signal) };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      run[stream] += text;
    });
  }
  child.stdin.on('error', () => {});
  if (input !== undefined) child.stdin.end(input);
  run.exited = once(child, 'close').then(([code, signal]) => ({
    code,
    signal,
    stdout: run.stdout,
    stderr: run.stderr,
  }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    if (child.exitCode === null && child.signalCode === null) await once(child, 'exit');
  });
  return run;
}

/**
 * Runs `script` in a process of its own, with Waybill open on `place`. It is sent as text, so it can
 * use only its argument. What it passes to `say` is on the pipe before `say` returns.
 */
export function startActor(place, script, { options, args, under = [], cwd = root } = {}) {
  const source = `
    import { createRequire } from 'node:module';
    import { writeSync } from 'node:fs';
    import { setTimeout as sleep } from 'node:timers/promises';
    import { open } from 'waybill';
    const require = createRequire(import.meta.url);
    const say = (event, detail) => writeSync(1, JSON.stringify([event, detail]) + '\\n');
    const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    const options = { ...${JSON.stringify({ ...place.options, ...options })}, onError: (error) => say('error', error.code) };
    const waybill = await open(${JSON.stringify(place.url)}, options);
    await (${script})({ waybill, queue: waybill.queue('jobs'), say, sleep, block, require, args: ${JSON.stringify(args)} });`;
  const [command, ...commandArgs] = [...under, process.execPath, '--input-type=module', '-e', source];
  const actor = start(command, commandArgs, { cwd });

  /** The details of every `event` said so far. */
  actor.said = (event) =>
    actor.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(([name]) => name === event)
      .map(([, detail]) => detail);
  actor.until = async (event, count = 1) => {
    await expect.poll(() => actor.said(event).length >= count || actor.stderr).toBe(true);
    return actor.said(event)[count - 1];
  };
  return actor;
}

/** Starts the command line on `place`. */
export function startCli(place, args, options) {
  const flags = Object.entries(place.options).flatMap(([name, value]) => [`--${name}`, value]);
  return start(process.execPath, [`${root}dist/cli/main.js`, '--url', place.url, ...flags, ...args], options);
}

export function cli(place, args, input = '') {
  return startCli(place, args, { input }).exited;
}

/** Starts `waybill serve` on `place`, and waits until it listens. What it logged then is on the result. */
export async function startServer(place, args = ['--grpc', '0', '--http', '0'], options = {}) {
  const run = startCli(place, ['serve', ...args], options);
  await expect.poll(() => run.stdout.includes('"listening"') || run.stderr).toBe(true);
  const log = JSON.parse(run.stdout.split('\n').find((line) => line.includes('"listening"')));
  return Object.assign(run, log, { token: log.tokenFile && readFileSync(log.tokenFile, 'utf8').trim() });
}
