import { abortError } from '../support/errors.js';

export interface Stage {
  name: 'database' | 'rows' | 'comparing' | 'blobs';
  unit: 'rows' | 'bytes';
  done: number;
  total: number;
}

/** The ways to follow a backup or a copy, and to stop it. */
export interface Watch {
  onProgress?(stage: Stage): void;
  signal?: AbortSignal;
}

/** Reports progress, which is also where the work stops if it has been told to. */
export function note({ onProgress, signal }: Watch, stage: Stage): void {
  if (signal?.aborted) throw abortError(signal);
  onProgress?.(stage);
}

/** Gives the way to count a stage's work as it is done. */
export function startStage(watch: Watch, stage: Omit<Stage, 'done'>): (amount: number) => void {
  let done = 0;
  return (amount) => {
    done += amount;
    note(watch, { ...stage, done });
  };
}
