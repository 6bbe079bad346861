import type { Disk, Link, Queue } from '../api/messages.js';
import type { Outlook } from '../api/outlook.js';
import { bytes, count, duration, percent, plural, relative, sum } from './format.js';
import { href, queueHref } from './router.js';

export interface Concern {
  kind: 'disk' | 'link' | 'cutOff' | 'unworked' | 'dead' | 'growing' | 'paused';
  subject: string;
  tone: 'bad' | 'warn';
  title: string;
  detail: string;
  href?: string;
}

/** The most pressing first. */
const kinds: Concern['kind'][] = ['disk', 'unworked', 'link', 'cutOff', 'dead', 'growing', 'paused'];

/** Long enough for a worker to restart. */
const unworkedMs = 15_000;
/** A backlog is growing if it rose in both halves of the last six minutes, and by this many jobs in all. */
const leastGrowth = 50;

export function concernsOf({ queues, links = [], disks = [] }: Outlook): Concern[] {
  const rank = ({ tone, kind }: Concern) => kinds.indexOf(kind) + (tone === 'bad' ? 0 : kinds.length);
  return (
    [...disks.map(filling), ...links.map(down), ...queues.map(stalled), ...queues.map(dead)]
      .filter((concern) => concern !== undefined)
      // Whoever may see the links is told of the link itself.
      .filter(({ kind }) => kind !== 'cutOff' || links.length === 0)
      .sort((a, b) => rank(a) - rank(b))
  );
}

export const usedShare = ({ freeBytes, totalBytes }: Disk) => (totalBytes > 0 ? 1 - freeBytes / totalBytes : 0);

function filling(disk: Disk): Concern | undefined {
  const used = usedShare(disk);
  if (used < 0.85) return undefined;
  return {
    kind: 'disk',
    subject: disk.holds,
    tone: used < 0.95 ? 'warn' : 'bad',
    title: `The ${disk.holds} disk is ${percent(used)} full`,
    detail: `${bytes(disk.freeBytes)} is free. Once it is full, new jobs are refused. Purge old ones, free some space, or grow it.`,
  };
}

/** A refusal speaks of "your" token, which a reader would take for the one they signed in with. */
export function troubleOf({ outbound, lastError }: Link): string {
  if (lastError?.code !== 'UNAUTHENTICATED') return lastError?.message ?? '';
  return outbound
    ? "The other node refuses this link's token. Give the link a valid one from that node."
    : "This link's token has been rotated or revoked. Give the other node a valid one.";
}

function down(link: Link): Concern | undefined {
  const { name, node, connected, outbound, lastSeenAt, pendingJobs } = link;
  if (connected) return undefined;
  const seen = lastSeenAt === undefined ? 'It has never connected.' : `Last seen ${relative(lastSeenAt)}.`;
  const pending = pendingJobs > 0 ? `${plural(pendingJobs, 'job has', 'jobs have')} yet to cross.` : '';
  return {
    kind: 'link',
    subject: `${name} ${node}`,
    tone: outbound ? 'bad' : 'warn',
    title: `The link ${outbound ? 'to' : 'from'} ${name} is down`,
    detail: `${seen} ${pending} ${troubleOf(link)}`,
    href: href(['links']),
  };
}

/** Why a queue's jobs are not getting done, if they aren't. */
export function stalled(queue: Queue): Concern | undefined {
  const { name, counts, paused, relayed, cutOff, processes, oldestWaitingMs, doneByMinute, backlogByMinute } = queue;
  if (counts.waiting === 0) return undefined;
  const about = { subject: name, href: queueHref(name, 'waiting') };
  const waiting = `${plural(counts.waiting, 'job is', 'jobs are')} waiting, the oldest for ${duration(oldestWaitingMs)}.`;
  if (paused) return { ...about, kind: 'paused', tone: 'warn', title: `${name} is paused`, detail: waiting };

  // A worker over HTTP keeps no heartbeat, and shows only by its work.
  const worked = processes + counts.running + sum(doneByMinute.slice(-2)) > 0;
  const stuck = !worked && oldestWaitingMs > unworkedMs;
  if (stuck && cutOff) {
    const detail = `${waiting} They cross to the other node once it connects.`;
    return { ...about, kind: 'cutOff', tone: 'warn', title: `The link that carries ${name} is down`, detail };
  }
  if (stuck && !relayed) {
    const detail = `${waiting} Start a worker for this queue.`;
    return { ...about, kind: 'unworked', tone: 'bad', title: `${name} has no worker`, detail };
  }

  const [first = 0, middle = 0, last = 0] = [-7, -4, -1].map((index) => backlogByMinute.at(index));
  if (!(first < middle && middle < last && last - first >= leastGrowth)) return undefined;
  const remedy = relayed ? 'Check its link, and the workers beyond it.' : 'Add workers, or raise their concurrency.';
  const detail = `Up from ${count(first)} to ${count(last)} jobs in 6 minutes. ${remedy}`;
  return { ...about, kind: 'growing', tone: 'warn', title: `The backlog of ${name} is growing`, detail };
}

function dead({ name, counts }: Queue): Concern | undefined {
  if (counts.dead === 0) return undefined;
  return {
    kind: 'dead',
    subject: name,
    tone: 'bad',
    title: `${plural(counts.dead, 'dead job')} in ${name}`,
    detail: 'Retry them once the cause is mended, or purge them.',
    href: queueHref(name, 'dead'),
  };
}
