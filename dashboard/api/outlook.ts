import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { setServerTime } from '../lib/format.js';
import { type Live, useLive } from '../lib/use-live.js';
import { api } from './client.js';
import type { Disk, Link, Queue } from './messages.js';
import { can, canSeeQueues } from './session.js';

/** How the node is doing, as far as the viewer may know. Links and disks can be slow, and come when they come. */
export interface Outlook {
  queues: Queue[];
  links?: Link[];
  disks?: Disk[];
}

export const OutlookContext = createContext<Live<Outlook>>({});

/** Every page has it. */
export const useOutlook = () => useContext(OutlookContext);

export function useLiveOutlook(): Live<Outlook> {
  const queues = useLive([], loadQueues);
  const links = useLive([], async () => (can('admin') ? (await api.links.list({})).links : []));
  const disks = useLive([], async () => (can('inspect', '**') ? (await api.monitor.listDisks({})).disks : []));
  return {
    data: queues.data && { queues: queues.data, links: links.data, disks: disks.data },
    error: queues.error ?? links.error ?? disks.error,
  };
}

async function loadQueues(): Promise<Queue[]> {
  if (!canSeeQueues()) return [];
  const { now, queues } = await api.monitor.survey({});
  setServerTime(now);
  return queues as Queue[];
}
