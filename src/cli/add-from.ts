import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { addAbortSignal } from 'node:stream';
import { type AddOptions, type Queue, WaybillError } from '../index.js';
import { messageOf } from '../support/errors.js';
import { batchLimits, inBatches } from '../support/limits.js';
import { type Entry, type Format, readPayloads } from './payloads.js';
import { onStopSignal } from './stop-signals.js';
import { countOf } from './terminal.js';

export type OptionsOf = (data: unknown) => AddOptions;

/** Stores batches in order, so that after any failure it can say exactly how far it got. */
export async function addFrom(
  path: string,
  format: Format,
  optionsOf: OptionsOf,
  withQueue: (use: (queue: Queue) => Promise<void>) => Promise<void>,
): Promise<number> {
  const interrupted = new AbortController();
  const stopListening = onStopSignal(() => interrupted.abort());
  const read = () => {
    const source = path === '-' ? process.stdin : createReadStream(path, { highWaterMark: 256 * 1024 });
    return readPayloads(addAbortSignal(interrupted.signal, source), format);
  };

  let added = 0;
  let last: Entry | undefined;
  async function store(queue: Queue): Promise<void> {
    for await (const entries of read()) {
      for (const batch of inBatches(entries, ({ weight }) => weight)) {
        interrupted.signal.throwIfAborted();
        await queue.addMany(batch.map(({ data }) => ({ data, ...optionsOf(data) })));
        added += batch.length;
        last = batch.at(-1);
      }
    }
  }

  try {
    // A file is checked whole first, so a bad one adds nothing and can simply be mended and added again.
    if (path !== '-' && (await stat(path)).isFile()) for await (const _ of read());

    await withQueue(store);
    return added;
  } catch (error) {
    const { code, message } = explain(error, path, interrupted.signal);
    throw new WaybillError(code, `${message}\n${describeStored(added, last, code === 'UNAVAILABLE')}`);
  } finally {
    stopListening();
  }
}

function explain(error: unknown, path: string, interrupted: AbortSignal): WaybillError {
  if (error instanceof WaybillError) return error;
  if (interrupted.aborted) return new WaybillError('ABORTED', 'Interrupted.');
  return new WaybillError('INVALID_ARGUMENT', `Can't read ${path}: ${messageOf(error)}.`);
}

function describeStored(added: number, last: Entry | undefined, inDoubt: boolean): string {
  const doubt = inDoubt ? ` The next ${batchLimits.items} or fewer may have been, with their reply lost.` : '';
  if (!last) return `Nothing was stored.${doubt}`;
  const unit = last.unit.toLowerCase();
  return `Stored ${countOf(added, 'job')}: everything up to and including ${unit} ${last.number}, and nothing after it.${doubt}`;
}
