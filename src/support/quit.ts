import { MessageChannel, type MessagePort, type Worker, type WorkerOptions } from 'node:worker_threads';

// zstd-napi can abort the whole process if its thread is stopped from outside, as `terminate()` or
// `process.exit()` would do. So such a thread is asked to stop itself, between calls.

const maxWaitMs = 2000;

interface QuitLine {
  port: MessagePort;
  quitting: Int32Array;
}

export interface Quittable {
  thread: Worker;
  stop(): Promise<unknown>;
}

/** `start` must give these options to its thread. That exits when `stop` is called, or just before the process does. */
export function startQuittable(start: (options: WorkerOptions) => Worker, data?: object): Quittable {
  const { port1, port2 } = new MessageChannel();
  const line: QuitLine = { port: port2, quitting: new Int32Array(new SharedArrayBuffer(4)) };
  const quit = () => port1.postMessage('quit');
  const quitAndWait = () => {
    quit();
    Atomics.wait(line.quitting, 0, 0, maxWaitMs);
  };

  // The application's flags, such as --input-type or a loader, are not meant for our threads.
  const thread = start({ execArgv: [], workerData: { ...data, line }, transferList: [line.port] });

  // Any number of threads may be running without that being a leak.
  const allow = (more: number) =>
    process.getMaxListeners() && process.setMaxListeners(process.getMaxListeners() + more);
  allow(1);
  process.on('exit', quitAndWait);
  const exited = new Promise((resolve) => thread.once('exit', resolve)).then(() => {
    process.off('exit', quitAndWait);
    allow(-1);
  });

  return {
    thread,
    stop() {
      thread.ref();
      quit();
      return exited;
    },
  };
}

/** The thread's end. It takes the thread's `workerData`. */
export function obeyQuitLine({ line: { port, quitting } }: { line: QuitLine }): void {
  port.once('message', () => {
    // Being the last listener, this comes after its own threads have quit.
    process.on('exit', () => {
      Atomics.store(quitting, 0, 1);
      Atomics.notify(quitting, 0);
    });
    process.exit();
  });
}
