import { closeSync, constants, type FSWatcher, openSync, watch, writeSync } from 'node:fs';

/** The longest delay on a file system that reports no changes. */
const pollMs = 250;

/**
 * A one-byte file that a process rewrites after it commits, and that the others watch. Watching the
 * log would wake them before a commit could be read, and polling often would keep them from idling.
 */
export class Doorbell {
  readonly #poller: NodeJS.Timeout;
  #descriptor: number | undefined;
  #watcher: FSWatcher | undefined;

  /** `look` is called whenever another process may have committed. */
  constructor(path: string, look: () => void) {
    this.#poller = setInterval(look, pollMs);
    orLeaveToPolling(() => {
      this.#descriptor = openSync(path, constants.O_WRONLY | constants.O_CREAT);
      this.#watcher = watch(path, look).on('error', () => {});
    });
  }

  ring(): void {
    orLeaveToPolling(() => writeSync(this.#descriptor as number, '.', 0));
  }

  close(): void {
    clearInterval(this.#poller);
    this.#watcher?.close();
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
  }
}

/** A full disk or a limit on watches only delays wake-ups. */
function orLeaveToPolling(step: () => void): void {
  try {
    step();
  } catch {}
}
