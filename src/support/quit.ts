import { MessageChannel, type MessagePort, type Worker } from 'node:worker_threads';

// zstd-napi can abort the whole process if its thread is stopped from outside, as `terminate()` or
// `process.exit()` would do. So such a thread is asked to stop itself, between calls.

const maxWaitMs = 2000;

export interface QuitLine {
  port: MessagePort;
  quitting: Int32Array;
}

/** `start` must hand the line to its thread. That exits when `stop` is called, or just before the process does. */
export function startQuittable(start: (line: QuitLine) => Worker): { thread: Worker; stop(): Promise<unknown> } {
  const { port1, port2 } = new MessageChannel();
  const line: QuitLine = { port: port2, quitting: new Int32Array(new SharedArrayBuffer(4)) };
  const quit = () => port1.postMessage('quit');
  const quitAndWait = () => {
    quit();
    Atomics.wait(line.quitting, 0, 0, maxWaitMs);
  };

  const thread = start(line);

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

/** The thread's end. */
export function obeyQuitLine({ port, quitting }: QuitLine): void {
  port.once('message', () => {
    // Being the last listener, this comes after its own threads have quit.
    process.on('exit', () => {
      Atomics.store(quitting, 0, 1);
      Atomics.notify(quitting, 0);
    });
    process.exit();
  });
}
