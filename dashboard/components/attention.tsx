import { useState } from 'preact/hooks';
import { api } from '../api/client.js';
import type { Concern } from '../lib/concerns.js';
import { count, relative } from '../lib/format.js';
import { useLive } from '../lib/use-live.js';
import { Icon } from './icon.js';

const shownAtFirst = 6;
const shownAtOnce = 50;

export function Attention({ concerns }: { concerns: Concern[] }) {
  const [shown, show] = useState(shownAtFirst);
  return (
    <ul class="card concerns" aria-label="Needs attention">
      {concerns.slice(0, shown).map((concern) => (
        <li key={`${concern.kind} ${concern.subject}`} class={concern.tone}>
          <Icon name={concern.tone} />
          <div>
            <strong>{concern.href ? <a href={concern.href}>{concern.title}</a> : concern.title}</strong>
            <p>{concern.kind === 'dead' ? <LatestDeath concern={concern} /> : concern.detail}</p>
          </div>
          {concern.href && <Icon name="next" />}
        </li>
      ))}
      {concerns.length > shown && (
        <li>
          <button type="button" class="quiet" onClick={() => show(shown + shownAtOnce)}>
            Show more ({count(concerns.length - shown)})
          </button>
        </li>
      )}
    </ul>
  );
}

function LatestDeath({ concern: { subject: queue, detail } }: { concern: Concern }) {
  const [job] = useLive([queue], () => api.monitor.searchJobs({ queue, state: 'dead', take: 1 })).data?.jobs ?? [];
  if (!job?.error) return <>{detail}</>;
  return (
    <>
      The latest, {relative(job.finishedAt ?? 0)}: <code>{job.error}</code>
    </>
  );
}
