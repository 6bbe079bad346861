import { hash } from 'node:crypto';
import { basename } from 'node:path';
import type { AddOptions, Duration } from '../index.js';
import { readAddOptions } from '../queue/client/add-options.js';
import { Queue } from '../queue/client/queue.js';
import { demand } from '../support/errors.js';
import { checkName } from '../support/names.js';
import { present } from '../support/options.js';
import { sortKeys } from '../support/sort-keys.js';
import { addFrom, type OptionsOf } from './add-from.js';
import { type RunFlags, toRunOptions } from './commands/run-flags.js';
import { parseJson } from './json-text.js';
import type { Format } from './payloads.js';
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
  demand(
    argument === undefined ? from !== undefined || !process.stdin.isTTY : from === undefined,
    'Give either one payload, or --from with a file or - for standard input',
  );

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

  // An export may put the keys in any order.
  const hashOf = (data: unknown) => hash('sha256', JSON.stringify(data, sortKeys), 'base64url');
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
