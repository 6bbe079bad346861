import { Store } from './store.js';

// The whole address is in the fragment, so the server has one page to serve, under whatever path.

export interface Route {
  parts: string[];
  query: Record<string, string | undefined>;
}

export const route = new Store(readRoute());
addEventListener('hashchange', () => route.set(readRoute()));

function readRoute(): Route {
  const [path = '', query] = location.hash.slice(1).split('?');
  return { parts: path.split('/').filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(query)) };
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function href(parts: string[], query: Route['query'] = {}): string {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value) as string[][]);
  return `#/${parts.map(encodeURIComponent).join('/')}${given.size > 0 ? `?${given}` : ''}`;
}

export const queueHref = (queue: string, state?: string) => href(['queues', queue], { state });
export const jobHref = ({ queue, id }: { queue: string; id: string }) => href(['queues', queue, id]);

/** This page's address, with some of its query changed. */
export const hrefWith = (query: Route['query']) => href(route.value.parts, { ...route.value.query, ...query });

/** Changes the address without a step for the Back button. */
export function replace(address: string): void {
  history.replaceState(null, '', address);
  route.set(readRoute());
}
