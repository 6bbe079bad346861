import { isUtf8 } from 'node:buffer';
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type Job, PermanentError } from '../index.js';
import { formatBytes, limits } from '../support/limits.js';
import { onAbort } from '../support/signals.js';
import { withJobFolder } from './job-folder.js';
import { clearLine } from './terminal.js';

/** How long a command gets between SIGTERM and SIGKILL. */
const killAfterMs = 1000;
/** How much of the end of its stderr a failed command's error keeps. */
const keptStderrBytes = 4096;

/** Runs `argv` for one job, never through a shell, and gives its stdout: as text if it is UTF-8. */
export function runCommand(argv: string[], job: Job, attaches: boolean): Promise<string | Uint8Array> {
  return withJobFolder(job, attaches, (env) => run(argv, job, env));
}

async function run([program, ...template]: string[], job: Job, env: NodeJS.ProcessEnv) {
  const input = typeof job.data === 'string' || job.data instanceof Uint8Array ? job.data : JSON.stringify(job.data);
  const args = template.map((argument) => (argument === '{}' ? toArgument(input) : argument));
  const child = start(program as string, args, job, env);
  const unfollow = onAbort(job.signal, () => terminate(child));

  const stdout: Buffer[] = [];
  let stdoutBytes = 0;
  let stderr = Buffer.alloc(0);
  child.stdout?.on('data', (chunk: Buffer) => {
    stdoutBytes += chunk.length;
    if (stdoutBytes <= limits.maxPayloadBytes) stdout.push(chunk);
  });
  child.stderr?.on('data', (chunk: Buffer) => {
    process.stderr.write(Buffer.concat([Buffer.from(clearLine), chunk]));
    stderr = Buffer.concat([stderr, chunk]).subarray(-keptStderrBytes);
  });
  // A command is free not to read its input.
  child.stdin?.on('error', () => {}).end(input);

  const [status, signal] = await once(child, 'close').finally(unfollow);
  if (status !== 0) {
    const how = signal ? `was killed by ${signal}` : `exited with status ${status}`;
    throw withoutStack(new Error([`${program} ${how}`, stderr.toString().trim()].filter(Boolean).join(': ')));
  }
  if (stdoutBytes > limits.maxPayloadBytes) {
    const limit = formatBytes(limits.maxPayloadBytes);
    throw withoutStack(new PermanentError(`${program} printed over ${limit}. Have it write to a file instead.`));
  }
  const output = Buffer.concat(stdout);
  return isUtf8(output) ? output.toString() : output;
}

function toArgument(input: string | Uint8Array): string {
  if (typeof input === 'string' && !input.includes('\0')) return input;
  throw withoutStack(
    new PermanentError("Bytes, or text with a NUL, can't be an argument. Read standard input instead."),
  );
}

function start(program: string, args: string[], job: Job, env: NodeJS.ProcessEnv): ChildProcess {
  try {
    return spawn(program, args, {
      // In a group of its own, it doesn't get the terminal's Ctrl-C, and so can finish within the grace.
      detached: process.platform !== 'win32',
      env: {
        ...process.env,
        WAYBILL_JOB_ID: job.id,
        WAYBILL_ATTEMPT: String(job.attempt),
        WAYBILL_QUEUE: job.queue,
        WAYBILL_KEY: job.key,
        WAYBILL_ORIGIN: job.origin,
        ...env,
      },
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'E2BIG') throw error;
    throw withoutStack(new PermanentError('The payload is too long to be an argument. Read standard input instead.'));
  }
}

/** Ends the command and whatever it started. */
function terminate(child: ChildProcess): void {
  const send = (signal: NodeJS.Signals) => {
    try {
      if (child.pid) process.kill(process.platform === 'win32' ? child.pid : -child.pid, signal);
    } catch {
      // It has ended already.
    }
  };
  send('SIGTERM');
  const timer = setTimeout(() => {
    send('SIGKILL');
    // Something that left the group may still hold the pipes.
    for (const pipe of child.stdio) pipe?.destroy();
  }, killAfterMs);
  child.on('close', () => clearTimeout(timer));
}

/** Our own stack says nothing about why a command failed. */
function withoutStack(error: Error): Error {
  error.stack = undefined;
  return error;
}
