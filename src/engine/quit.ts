import { MessageChannel, type MessagePort, type Worker } from 'node:worker_threads';

// better-sqlite3 aborts the whole process if its thread is stopped from outside in the middle of a
// call, as `process.exit()` would do. So the thread is asked to stop itself, between calls.

const maxWaitMs = 2000;

export interface QuitLine {
  port: MessagePort;
  quitting: Int32Array;
}

/** The application's end. `line` goes to the thread, and `quit` makes it exit. */
export function createQuitLine() {
  const { port1, port2 } = new MessageChannel();
  const line: QuitLine = { port: port2, quitting: new Int32Array(new SharedArrayBuffer(4)) };
  const quit = () => port1.postMessage('quit');
  const quitAndWait = () => {
    quit();
    Atomics.wait(line.quitting, 0, 0, maxWaitMs);
  };

  function quitWithProcess(thread: Worker): void {
    // Any number of Waybills may be open without that being a leak.
    const allow = (more: number) =>
      process.getMaxListeners() && process.setMaxListeners(process.getMaxListeners() + more);
    allow(1);
    process.on('exit', quitAndWait);
    thread.once('exit', () => {
      process.off('exit', quitAndWait);
      allow(-1);
    });
  }
  return { line, quit, quitWithProcess };
}

/** The thread's end. */
export function obeyQuitLine({ port, quitting }: QuitLine): void {
  port.once('message', () => {
    Atomics.store(quitting, 0, 1);
    Atomics.notify(quitting, 0);
    process.exit();
  });
}
