import type { ComponentChildren } from 'preact';
import { fullTime, percent, relative } from '../lib/format.js';

/** `tone` is good, warn, bad or a job's state. */
export function Badge({ tone, children }: { tone: string; children?: ComponentChildren }) {
  return <span class={`badge dot ${tone}`}>{children ?? tone}</span>;
}

export function Time({ at }: { at: number | undefined }) {
  if (at === undefined) return null;
  return (
    <time dateTime={new Date(at).toISOString()} title={fullTime(at)}>
      {relative(at)}
    </time>
  );
}

export function Meter({ share, label }: { share: number; label: string }) {
  return (
    <span class="meter">
      <progress value={share} aria-label={label} /> {percent(share)}
    </span>
  );
}

/** Progress is any JSON, and a number from 0 to 1 is taken as a share. */
export function Progress({ json }: { json: string }) {
  const share = Number(json);
  return share >= 0 && share <= 1 ? <Meter share={share} label="Progress" /> : <code class="clip">{json}</code>;
}

/** Named values. Those that are absent are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value !== undefined && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Tile({ name, value, note }: { name: string; value: string; note?: string }) {
  return (
    <div class="card tile">
      <dt>{name}</dt>
      <dd>
        <strong>{value}</strong> <span>{note}</span>
      </dd>
    </div>
  );
}
