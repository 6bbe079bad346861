import type { ComponentChildren } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { useOutlook } from '../api/outlook.js';
import { type Live, refresh } from '../lib/use-live.js';
import { Icon } from './icon.js';

interface PageProps {
  title: string;
  /** The pages above this one, each as its name and address. */
  trail?: [string, string][];
  badge?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, trail, badge, actions, children }: PageProps) {
  useLayoutEffect(() => {
    document.title = `${title} · Waybill`;
  }, [title]);
  return (
    <>
      <div class="page-head">
        {trail && (
          <nav class="trail" aria-label="Breadcrumb">
            {trail.map(([name, address]) => (
              <a key={address} href={address}>
                {name}
              </a>
            ))}
          </nav>
        )}
        <h1>{title}</h1>
        {badge}
        <div class="actions">{actions}</div>
      </div>
      {children}
    </>
  );
}

export function Card(props: { title?: string; aside?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="card" aria-label={props.title}>
      {props.title && (
        <div class="card-head">
          <h2>{props.title}</h2>
          {props.aside}
        </div>
      )}
      {props.children}
    </section>
  );
}

/** Says what would be here, and how to get some. */
export function Empty({ title, children, code }: { title: string; children?: ComponentChildren; code?: string }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {code && <code>{code}</code>}
    </div>
  );
}

export function Trouble({ error, stale }: { error: Error; stale?: boolean }) {
  return (
    <div class="trouble" role="alert">
      <Icon name="bad" />
      <span>
        {error.message} {stale && 'What you see may be out of date.'}
      </span>
      <button type="button" onClick={refresh}>
        Try again
      </button>
    </div>
  );
}

/** Shows `live` once it has come. Trouble that the whole page has is told once, at its top. */
export function Loaded<T>({ live, children }: { live: Live<T>; children(data: T): ComponentChildren }) {
  const { data, error } = live;
  const told = useOutlook().error?.message;
  return (
    <>
      {error && error.message !== told && <Trouble error={error} stale={data !== undefined} />}
      {data === undefined ? !error && <p class="loading">Loading…</p> : children(data)}
    </>
  );
}
