import { limits } from '../../support/limits.js';
import type { ReportRequest } from '../messages.js';

export type JobReport = Pick<ReportRequest, 'progress' | 'lines' | 'firstLine'>;

/**
 * Stores one job's progress and log lines, a write at a time. What comes meanwhile goes in the next
 * one, so a handler that never awaits can neither flood the database nor store them out of order.
 */
export class ReportWriter {
  /** Resolves once nothing is left to write. Never rejects. */
  idle: Promise<void> = Promise.resolve();
  readonly #write: (report: JobReport) => Promise<void>;
  #progress: string | undefined;
  #lines: string[] = [];
  #linesSent = 0;
  #nextWrite: Promise<void> | undefined;

  constructor(write: (report: JobReport) => Promise<void>) {
    this.#write = write;
  }

  /** Resolves once `json`, or a later value, is stored. Ignoring a failure doesn't bring the process down. */
  progress(json: string): Promise<void> {
    this.#progress = json;
    return this.#schedule();
  }

  log(text: string): void {
    const line = text.length > limits.maxLogLineLength ? `${text.slice(0, limits.maxLogLineLength - 1)}…` : text;
    if (this.#lines.push(line.toWellFormed()) > limits.maxLogLines) this.#lines.shift();
    void this.#schedule();
  }

  #schedule(): Promise<void> {
    if (!this.#nextWrite) {
      this.#nextWrite = this.idle.then(() => {
        const report = { progress: this.#progress, lines: this.#lines, firstLine: this.#linesSent };
        this.#nextWrite = undefined;
        this.#progress = undefined;
        this.#lines = [];
        this.#linesSent += report.lines.length;
        return this.#write(report);
      });
      this.idle = this.#nextWrite.catch(() => {});
    }
    return this.#nextWrite;
  }
}
