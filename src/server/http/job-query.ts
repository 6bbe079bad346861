import { present } from '../../support/options.js';

/** The parameters that an added job and a scheduled one share. */
export const runQuery = {
  priority: 'A higher one runs first.',
  attempts: 'How often to try, counting the first.',
  backoff: 'The wait after the first failure.',
  timeout: 'How long one attempt may run.',
  key: 'The jobs of one key run one at a time, in the order added.',
  startBy: 'A job that has not started within this long is dead.',
};

export const fileHelp = 'A blob to attach, as NAME=ID. Repeat it for more.';

export const addQuery = {
  delay: "Don't start for this long, such as 10m.",
  runAt: "Don't start before this time.",
  ...runQuery,
  dedupe: 'Add nothing while the last job with this id is open, and give its id.',
  dedupeFor: 'The same for this long after it has ended, or forever.',
  debounce: 'Replace the last job with this id, unless it has started. It needs delay.',
  after: 'The ids of jobs that must be done first, joined by commas.',
  onInputFailure: 'If one of those is dead or cancelled: fail (the default) or continue.',
  file: fileHelp,
};

/** The library's options for a flat query. */
export function fromQuery({ backoff, dedupe, dedupeFor, debounce, after, ...rest }: Record<string, unknown>): object {
  return present({
    ...rest,
    backoff: backoff === undefined ? undefined : { delay: backoff },
    dedupe: (dedupe ?? dedupeFor) === undefined ? undefined : { id: dedupe, for: dedupeFor },
    ...(debounce === undefined ? {} : { debounce: { id: debounce, delay: rest.delay }, delay: undefined }),
    after: after === undefined ? undefined : String(after).split(','),
  });
}
