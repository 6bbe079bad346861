import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Store } from './store.js';

/** After a failure, `data` is the last that came. */
export interface Live<T> {
  data?: T;
  error?: Error;
}

export interface Loading<T> {
  /** Aborts when the answer is no longer wanted. */
  signal: AbortSignal;
  /** Shows a part of the answer. */
  show(data: T): void;
}

const everyMs = 2000;
/** A slow answer is asked for less often, so that an open tab never keeps the server busy. */
const restFactor = 10;
const maxRestMs = 10_000;

const refreshes = new Store(0);

/** Loads all that is on the page again, now. */
export const refresh = () => refreshes.set(refreshes.value + 1);

/** Keeps loading the thing that `subject` names, except while the tab is hidden or `holds` says to. */
export function useLive<T>(
  subject: unknown[],
  load: (loading: Loading<T>) => Promise<T>,
  holds?: (data: T) => boolean,
): Live<T> {
  const key = JSON.stringify(subject);
  const [live, setLive] = useState<Live<T> & { key?: string }>({});
  const latest = useRef({ load, holds, live });
  latest.current = { load, holds, live };

  useLayoutEffect(() => {
    let turn = new AbortController();
    let timer = 0;

    function stop() {
      turn.abort();
      clearTimeout(timer);
    }

    async function run() {
      stop();
      turn = new AbortController();
      const { signal } = turn;
      const update = (change: Live<T>) => {
        if (!signal.aborted) setLive((old) => ({ ...(old.key === key && old), error: undefined, ...change, key }));
      };
      const show = (data: T) => update({ data });
      const startedAt = performance.now();
      await latest.current.load({ signal, show }).then(show, (error) => update({ error }));
      const restMs = Math.min(maxRestMs, restFactor * (performance.now() - startedAt));
      if (!signal.aborted) timer = window.setTimeout(tick, Math.max(everyMs, restMs));
    }

    function tick() {
      const { holds, live } = latest.current;
      const held = document.hidden || (!live.error && live.data !== undefined && holds?.(live.data));
      if (held) timer = window.setTimeout(tick, everyMs / 4);
      else run();
    }

    run();
    const unlisten = refreshes.listen(run);
    return () => {
      stop();
      unlisten();
    };
  }, [key]);

  return live.key === key ? live : {};
}
