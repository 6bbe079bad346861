import { demand } from '../support/errors.js';
import { parseUntrusted } from '../support/json-text.js';
import { batchLimits, limits } from '../support/limits.js';
import { checkKey, checkName } from '../support/names.js';
import type * as messages from './messages.js';

// What the client classes guarantee, checked again for requests that come over a network. A pool's,
// election's, permit's or family's name has been checked with its permission.

function checkTexts(texts: Record<string, string | undefined>): void {
  for (const [what, text] of Object.entries(texts)) if (text !== undefined) checkKey(what, text);
}

function checkLabels({ labels }: { labels: string[] }): void {
  demand(labels.length <= limits.maxLabels, `Give up to ${limits.maxLabels} labels`);
  for (const label of labels) demand(checkKey('label', label).includes('='), 'A label has the form name=value');
}

function checkBatch(items: unknown[]): void {
  demand(items.length <= batchLimits.items, `Send up to ${batchLimits.items} keys at a time`);
}

const checkLoad = ({ loadFactor }: { loadFactor: number }) => demand(loadFactor <= 1, 'A load is from 0 to 1');
const checkItsKey = ({ key }: { key: string }) => checkKey('key', key);
const checkTicket = ({ ticket }: { ticket: string }) => checkKey('ticket', ticket);

/** By message name. A message's own messages are checked too. */
export const placementChecks = {
  KeyRequest: checkItsKey,
  ReleasedKey: checkItsKey,
  GetChecksumRequest: checkItsKey,
  ResignRequest: checkTicket,
  UpdateMemberRequest: checkLoad,
  AssignRequest: ({ wishes }: messages.AssignRequest) => checkBatch(wishes),
  ReleaseRequest: ({ keys }: { keys: unknown[] }) => checkBatch(keys),
  Quota: ({ group }: messages.Quota) => checkTexts({ group }),
  SetGroupRequest: ({ key, group }: messages.SetGroupRequest) => checkTexts({ key, group }),
  SetChecksumRequest: ({ key, checksum }: messages.SetChecksumRequest) => checkTexts({ key, checksum }),
  SetIdleTimeoutRequest: ({ idleMs }: { idleMs?: number }) => demand(idleMs !== 0, 'For never, leave idleMs out'),
  IssueRequest: ({ json }: { json: string }) => parseUntrusted(json, "The permit's value", limits.maxPermitBytes),

  BeatRequest({ leaseMs }: { leaseMs: number }) {
    demand(leaseMs >= limits.minLeaseMs && leaseMs <= limits.maxLeaseMs, 'A lease lasts from 200 ms to a day');
  },

  Wish(wish: messages.Wish) {
    checkTexts({ key: wish.key, 'worker id': wish.prefer });
    checkLabels(wish);
  },

  LookupRequest({ keys }: messages.LookupRequest) {
    checkBatch(keys);
    for (const key of keys) checkKey('key', key);
  },

  PickRequest(request: { group?: string; labels: string[] }) {
    checkTexts({ group: request.group });
    checkLabels(request);
  },

  JoinRequest(request: messages.JoinRequest) {
    const { id, url, group, deployment } = request;
    checkTexts({ 'worker id': id, url, group, deployment });
    checkLabels(request);
    checkLoad(request);
  },

  StandRequest(request: messages.StandRequest) {
    checkTicket(request);
    demand((request.clientId === undefined) === !!request.forMs, 'Give either forMs, or clientId and term');
  },

  Fence({ pool, key, election }: messages.FenceMessage) {
    demand((key === undefined) !== (election === undefined), 'A fence has either a key or an election');
    checkTexts({ key });
    for (const name of [pool, election]) if (name !== undefined) checkName('pool or election', name);
  },
};
