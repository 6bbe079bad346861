import { abortError } from '../support/errors.js';

export interface Stage {
  name: 'database' | 'rows' | 'comparing' | 'blobs';
  unit: 'rows' | 'bytes';
  done: number;
  total: number;
}

/** The ways to follow a backup or a copy, and to stop it. */
export interface ProgressOptions {
  onProgress?(stage: Stage): void;
  signal?: AbortSignal;
}

/** Reports progress, which is also where the work stops if it has been told to. */
export function reportProgress({ onProgress, signal }: ProgressOptions, stage: Stage): void {
  if (signal?.aborted) throw abortError(signal);
  onProgress?.(stage);
}

/** Gives the way to count a stage's work as it is done. */
export function startStage(progress: ProgressOptions, stage: Omit<Stage, 'done'>): (amount: number) => void {
  let done = 0;
  return (amount) => {
    done += amount;
    reportProgress(progress, { ...stage, done });
  };
}
