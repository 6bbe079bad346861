const stopSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Calls `stop` in place of ending the process. Returns the way to stop listening. */
export function onStopSignal(stop: () => void): () => void {
  for (const signal of stopSignals) process.on(signal, stop);
  return () => {
    for (const signal of stopSignals) process.off(signal, stop);
  };
}

/** Runs `work` with a signal that aborts with `reason` where the process would have ended. */
export async function interruptible<T>(reason: unknown, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const interrupted = new AbortController();
  const stopListening = onStopSignal(() => interrupted.abort(reason));
  return work(interrupted.signal).finally(stopListening);
}
