import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { setServerTime } from '../lib/format.js';
import type { Live } from '../lib/use-live.js';
import { api } from './client.js';
import type { Disk, Link, Queue } from './messages.js';
import { can, canSeeQueues } from './session.js';

/** How the node is doing, as far as the viewer may know. Every page has it. */
export interface Outlook {
  queues: Queue[];
  links: Link[];
  disks: Disk[];
}

export const OutlookContext = createContext<Live<Outlook>>({});
export const useOutlook = () => useContext(OutlookContext);

export async function loadOutlook(): Promise<Outlook> {
  const [survey, links, disks] = await Promise.all([
    canSeeQueues() ? api.monitor.survey({}) : undefined,
    can('admin') ? api.links.list({}) : undefined,
    can('inspect', '**') ? api.monitor.listDisks({}) : undefined,
  ]);
  if (survey) setServerTime(survey.now);
  return { queues: (survey?.queues ?? []) as Queue[], links: links?.links ?? [], disks: disks?.disks ?? [] };
}
