import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { addAbortSignal } from 'node:stream';
import { type AddOptions, type Duration, WaybillError } from '../index.js';
import { readAddOptions } from '../queue/client/add-options.js';
import { Queue } from '../queue/client/queue.js';
import { demand, messageOf } from '../support/errors.js';
import { batchLimits, inBatches } from '../support/limits.js';
import { checkName } from '../support/names.js';
import { present } from '../support/options.js';
import { canonicalJson, parseJson } from './json-text.js';
import { type Entry, type Format, readPayloads } from './payloads.js';
import { type RunFlags, toRunOptions } from './run-flags.js';
import { onStopSignal } from './stop-signals.js';
import { type SharedFlags, withWaybill } from './target.js';
import { countOf, print, toJson } from './terminal.js';

interface AddFlags extends SharedFlags, RunFlags, Pick<AddOptions, 'delay' | 'runAt' | 'after' | 'onInputFailure'> {
  from?: string;
  lines?: boolean;
  null?: boolean;
  /** True for an id made from each payload. */
  dedupe?: string | true;
  dedupeFor?: Duration;
  debounce?: string;
  file?: string[];
}

type OptionsOf = (data: unknown) => AddOptions;

const argumentHint = `Put text in double quotes, as in '"hello"', or pass --lines.`;

export async function add(name: string, argument: string | undefined, flags: AddFlags): Promise<void> {
  const { from } = flags;
  const optionsOf = readFlags(flags);
  const format: Format = flags.null ? 'null' : flags.lines ? 'lines' : 'json';
  checkName('queue', name);
  readAddOptions(optionsOf(null), 'add');
  demand(
    argument !== undefined || typeof flags.dedupe !== 'string',
    'An id after --dedupe is for a single job, whose payload must come before it. With many jobs, give no id',
  );
  demand(argument !== undefined || flags.file === undefined, '--file is for a single job. Give its payload too');
  if (argument === undefined ? from === undefined && process.stdin.isTTY : from !== undefined) {
    throw new WaybillError(
      'INVALID_ARGUMENT',
      'Give either one payload, or --from with a file or - for standard input.',
    );
  }

  if (argument !== undefined) {
    const data = format === 'json' ? parseJson(argument, 'The payload', argumentHint) : argument;
    const files = flags.file && readFileFlags(flags.file);
    const id = await withWaybill(flags, { thread: files !== undefined }, (waybill) =>
      waybill.queue(name).add(data, { ...optionsOf(data), files }),
    );
    return print(flags.json ? toJson({ id }) : id);
  }

  let skipped = 0;
  const sent = await addFrom(from ?? '-', format, optionsOf, (use) =>
    withWaybill(flags, {}, async (waybill) => {
      const queue = waybill.queue(name);
      await use(queue);
      skipped = Queue.producerOf(queue).merged;
    }),
  );
  const added = sent - skipped;
  if (flags.json) return print(toJson(flags.dedupe ? { added, skipped } : { added }));
  return print(
    `Added ${countOf(added, 'job')} to ${name}${skipped ? `, and skipped ${countOf(skipped, 'repeat')}` : ''}.`,
  );
}

function readFlags(flags: AddFlags): OptionsOf {
  const { delay, runAt, after, onInputFailure, dedupe, dedupeFor, debounce } = flags;
  demand(dedupeFor === undefined || dedupe !== undefined, '--dedupe-for goes with --dedupe');
  demand(debounce === undefined || delay !== undefined, '--debounce needs --delay');
  const timing = debounce === undefined ? { delay } : { debounce: { id: debounce, delay: delay as Duration } };
  const options = present({ ...toRunOptions(flags), ...timing, runAt, after, onInputFailure });
  if (dedupe === undefined) return () => options;

  const hashOf = (data: unknown) => createHash('sha256').update(canonicalJson(data)).digest('base64url');
  return (data) => ({
    ...options,
    dedupe: { id: dedupe === true ? hashOf(data) : dedupe, for: dedupeFor ?? 'forever' },
  });
}

/** A file is named as its path ends, unless a name is given. */
function readFileFlags(flags: string[]): AddOptions['files'] {
  const files = flags.map((flag) => {
    const [, name, path = flag] = /^([^=/\\]+)=(.+)$/s.exec(flag) ?? [];
    return [name ?? basename(path), { path }] as const;
  });
  demand(new Map(files).size === files.length, 'Two files have one name. Name them, as in --file left=a/scan.tif');
  return Object.fromEntries(files);
}

/** Stores batches in order, so that after any failure it can say exactly how far it got. */
async function addFrom(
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
