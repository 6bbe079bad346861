import { once } from 'node:events';
import { type Duration, type Job, type Queue, WaybillError } from '../index.js';
import { readGrace } from '../queue/client/options.js';
import { hasCode, messageOf } from '../support/errors.js';
import { quote } from '../support/names.js';
import { exitCodes } from './exit-codes.js';
import { runCommand } from './job-command.js';
import { showProgress } from './queue-progress.js';
import { onStopSignal } from './stop-signals.js';
import { type SharedFlags, withWaybill } from './target.js';
import { countOf, print, toJson, warn } from './terminal.js';

interface WorkFlags extends SharedFlags {
  concurrency?: number;
  untilEmpty?: boolean;
  attach?: boolean;
  grace?: Duration;
}

const unstartable = ['ENOENT', 'EACCES', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG', 'ENOEXEC'];

export async function work(name: string, argv: string[], flags: WorkFlags): Promise<void> {
  readGrace({ grace: flags.grace });
  await withWaybill(flags, {}, async (waybill) => {
    const queue = waybill.queue(name);
    const before = await queue.counts();
    const hideProgress = showProgress(queue, before);
    const { done, drained } = await runWorker(queue, argv, flags).finally(hideProgress);

    const dead = Math.max(0, (await queue.counts()).dead - before.dead);
    const seeDead = dead > 0 ? ` See: waybill jobs list ${name} --state dead` : '';
    await print(flags.json ? toJson({ done, dead }) : `${countOf(done, 'job')} done, ${dead} dead.${seeDead}`);
    if (flags.untilEmpty && !drained) process.exitCode = exitCodes.interrupted;
    else if (flags.untilEmpty && dead > 0) process.exitCode = exitCodes.failed;
  });
}

/** Works until a signal, or until the queue has drained if that was asked for. */
async function runWorker(queue: Queue, argv: string[], { concurrency, untilEmpty, grace, attach = false }: WorkFlags) {
  const stop = new AbortController();
  let done = 0;
  let fatal: WaybillError | undefined;

  async function handle(job: Job) {
    try {
      const output = await runCommand(argv, job, attach);
      if (!job.signal.aborted) done++;
      return output;
    } catch (error) {
      if (unstartable.includes((error as NodeJS.ErrnoException).code ?? '')) {
        // No job is to blame for a command that can't start, so they all go back untried.
        fatal = new WaybillError(
          'INVALID_ARGUMENT',
          `Can't run ${quote(argv[0])}: ${messageOf(error)}. Check its name.`,
        );
        stop.abort();
        await worker.close({ grace: 0 });
      } else if (!hasCode(job.signal.reason, 'CLOSED')) {
        warn(`Job ${job.id}, attempt ${job.attempt}: ${messageOf(job.signal.reason ?? error).split('\n')[0]}`);
      }
      throw error;
    }
  }

  const worker = queue.work(handle, { concurrency });
  const stopListening = onStopSignal(() => {
    if (stop.signal.aborted) return void worker.close({ grace: 0 });
    warn('Stopping once the running jobs finish. Ctrl-C again returns them now.');
    stop.abort();
  });

  try {
    await (untilEmpty ? queue.drained({ signal: stop.signal }) : once(stop.signal, 'abort'));
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    await worker.close({ grace });
    stopListening();
  }
  if (fatal) throw fatal;
  return { done, drained: !stop.signal.aborted };
}
