import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { asWaybillError, closedError } from '../../support/errors.js';
import { movablesOf } from '../../support/movables.js';
import { type Quittable, startQuittable } from '../../support/quit.js';
import { roomBytes } from '../sizes.js';
import type { Tasks } from './tasks.js';

/** A task on no more than this takes a millisecond or two, which is not worth starting a thread for. */
export const inlineBytes = 512 * 1024;
const maxThreads = 4;
/** With its next task at hand, a thread doesn't wait for a busy application to give it one. */
const tasksPerThread = 2;
const idleMs = 10_000;

interface Request {
  message: [name: keyof Tasks, input: object];
  resolve(output: never): void;
  reject(error: unknown): void;
}

interface Helper extends Quittable {
  requests: Request[];
}

/** Cuts, hashes and compresses on threads that start when they are needed, and end when they are idle. */
export class ChunkThreads {
  readonly width: number;
  readonly #helpers = new Set<Helper>();
  readonly #waiting: Request[] = [];
  readonly #idle = setTimeout(() => this.#retire(), idleMs).unref();
  readonly #rooms: Uint8Array[] = [];
  #inline: Promise<{ tasks: Tasks }> | undefined;

  constructor(threads: boolean) {
    this.width = threads ? Math.min(availableParallelism(), maxThreads) : 0;
  }

  /** `weight` is how many bytes the task deals with. */
  async run<Name extends keyof Tasks>(name: Name, weight: number, input: Parameters<Tasks[Name]>[0]) {
    type Output = ReturnType<Tasks[Name]>;
    if (weight <= inlineBytes || this.width === 0) {
      this.#inline ??= import('./tasks.js');
      return (await this.#inline).tasks[name](input as never) as Output;
    }
    return new Promise<Output>((resolve, reject) => {
      // Each cut waits for the one before, so they set the pace.
      this.#waiting[name === 'cut' ? 'unshift' : 'push']({ message: [name, input], resolve, reject });
      this.#dispatch();
    });
  }

  /** Lends memory that the threads share. Moving a stride back and forth would keep their garbage collectors busy. */
  takeRoom(): Uint8Array {
    return this.#rooms.pop() ?? new Uint8Array(new SharedArrayBuffer(roomBytes));
  }

  async withRoom<Result>(use: (room: Uint8Array) => Promise<Result>): Promise<Result> {
    const room = this.takeRoom();
    return use(room).finally(() => this.returnRoom(room));
  }

  /** Nothing may use it any more. */
  readonly returnRoom = (room: Uint8Array): void => {
    this.#rooms.push(room);
    this.#idle.refresh();
  };

  async close(): Promise<void> {
    clearTimeout(this.#idle);
    for (const { reject } of this.#waiting.splice(0)) reject(closedError());
    await Promise.all([...this.#helpers].map((helper) => this.#stop(helper, closedError())));
  }

  #dispatch(): void {
    while (this.#waiting.length > 0) {
      let [least] = [...this.#helpers].sort((a, b) => a.requests.length - b.requests.length);
      if (!least || (least.requests.length > 0 && this.#helpers.size < this.width)) least = this.#start();
      const { thread, requests } = least;
      if (requests.length >= tasksPerThread) return;

      const request = this.#waiting.shift() as Request;
      if (requests.push(request) === 1) thread.ref();
      thread.postMessage(request.message, movablesOf(request.message[1]));
    }
  }

  #start(): Helper {
    const { thread, stop } = startQuittable(
      (options) =>
        new Worker(new URL('./chunk-thread.js', import.meta.url), {
          ...options,
          name: 'waybill chunks',
          resourceLimits: { maxYoungGenerationSizeMb: 2 },
        }),
    );
    const helper: Helper = { thread, stop, requests: [] };
    this.#helpers.add(helper);
    thread.on('message', (output) => {
      helper.requests.shift()?.resolve(output as never);
      if (helper.requests.length === 0 && this.#helpers.has(helper)) thread.unref();
      this.#idle.refresh();
      this.#dispatch();
    });
    thread.on('error', (error) => {
      void this.#stop(helper, asWaybillError(error));
      this.#dispatch();
    });
    return helper;
  }

  #retire(): void {
    this.#rooms.length = 0;
    for (const helper of this.#helpers) if (helper.requests.length === 0) void this.#stop(helper, closedError());
  }

  #stop(helper: Helper, reason: unknown): Promise<unknown> {
    for (const { reject } of helper.requests.splice(0)) reject(reason);
    this.#helpers.delete(helper);
    return helper.stop();
  }
}
