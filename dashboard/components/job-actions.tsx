import { type Action, actionStates } from '../../src/queue/states.js';
import { hasCode } from '../../src/support/errors.js';
import { api } from '../api/client.js';
import { can } from '../api/session.js';
import { capitalize, count, plural, sum } from '../lib/format.js';
import { act } from './feedback.js';

const wording: Record<Action, { did: string; means: string }> = {
  retry: { did: 'Retried', means: 'A retried job is ready at once, and a worker will run it.' },
  cancel: { did: 'Cancelled', means: 'A running handler is told to stop. A cancelled job can be retried later.' },
  purge: { did: 'Purged', means: "Payloads, results, errors and logs are deleted too. This can't be undone." },
};

/** Some jobs, or else all that are in one state. */
type Target = { jobs: { id: string; state: string }[] } | { state: string; total: number };

interface JobActionsProps {
  queue: string;
  target: Target;
  onDone?(action: Action, changed: number): void;
}

/** A button for each action that the viewer may take, and that applies to any of the target. */
export function JobActions({ queue, target, onDone }: JobActionsProps) {
  if (!can('manage', queue)) return null;
  const all = 'total' in target;

  const buttons = (Object.keys(wording) as Action[]).map((action) => {
    const applies = ({ state }: { state: string }) => (actionStates[action] as readonly string[]).includes(state);
    const selections = all
      ? [{ state: target.state }].filter(applies)
      : target.jobs.filter(applies).map(({ id }) => ({ id }));
    const total = all ? target.total * selections.length : selections.length;
    if (total === 0) return null;

    const { did, means } = wording[action];
    const verb = capitalize(action);
    const jobs = plural(total, all ? `${target.state} job` : 'job');
    const detail = all ? `This takes every job that is ${target.state} when you confirm. ${means}` : means;
    const question = { title: `${verb} ${jobs} in ${queue}?`, detail, verb, harmful: action !== 'retry' };

    async function change() {
      const changed = sum(await Promise.all(selections.map((selection) => apply(action, { queue, ...selection }))));
      onDone?.(action, changed);
      if (changed >= total) return `${did} ${plural(changed, 'job')}.`;
      const why = action === 'purge' ? ', or other jobs still need their results' : '';
      return `${did} ${count(changed)} of ${jobs}. The rest had moved on${why}.`;
    }

    const harmless = action === 'retry' && !all && total === 1;
    return (
      <button key={action} type="button" onClick={() => act(change, harmless ? undefined : question)}>
        {all ? `${verb} all` : verb}
      </button>
    );
  });
  return <>{buttons}</>;
}

/** Gives how many jobs it changed. One that has gone meanwhile is no failure. */
async function apply(action: Action, selection: { queue: string; id?: string; state?: string }): Promise<number> {
  try {
    return (await api.queues[action](selection)).changed;
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return 0;
    throw error;
  }
}
