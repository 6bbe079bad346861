import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Report } from '../../support/errors.js';
import { durablePragmas } from './file.js';

/** Each checkpoint costs two syncs, so they are spaced out. */
const intervalMs = 50;
/** A process that writes less than this never needs the thread. */
const commitsBeforeStart = 100;

/** Copies the write-ahead log into the database on another thread, so that commits don't wait for it. */
export class Checkpointer {
  readonly #file: string;
  readonly #report: Report;
  #thread: Worker | undefined;
  #exited: Promise<unknown> | undefined;
  #commits = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(file: string, report: Report) {
    this.#file = file;
    this.#report = report;
  }

  committed(): void {
    if (++this.#commits < commitsBeforeStart || this.#timer) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#thread ??= this.#start();
      this.#thread.postMessage('checkpoint');
    }, intervalMs);
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    this.#thread?.postMessage('close');
    await this.#exited;
  }

  #start(): Worker {
    const thread = new Worker(new URL('./checkpointer-thread.js', import.meta.url), {
      workerData: { file: this.#file, pragmas: durablePragmas },
      execArgv: [],
    });
    this.#exited = once(thread, 'exit').catch(this.#report);
    return thread;
  }
}
