import type { Context } from '../db/part.js';
import type { Transaction } from '../db/transaction.js';
import { watch } from '../db/watch.js';
import type { Pools } from '../generated/waybill/v1/pools_pb.js';
import { WaybillError } from '../support/errors.js';
import type { Implementation } from '../support/service.js';
import type { AssignmentMessage, Assignments, AssignRequest, Contact, WorkerSummary } from './messages.js';
import { assignKeys, groupOf } from './rules/assign.js';
import { Chooser } from './rules/choice.js';
import { isBeingHandedOver, setGroup } from './rules/groups.js';
import { liveMembers } from './rules/members.js';
import { type Ownership, ownersOf } from './rules/owners.js';
import { setIdleTimeout, setQuotas } from './rules/pools.js';
import type { MemberRow } from './tables.js';
import { topics } from './topics.js';

/** An owner's lease can run out with no notice. */
const recheckMs = 500;

export function poolsService(context: Context): Implementation<typeof Pools> {
  const { db, random } = context;
  const done = (written: Promise<void>) => written.then(() => ({}));

  return {
    assign: (request) => db.writeMerged(assignAll, request),

    lookup: ({ pool, keys }) => db.read(async (tx) => toAssignments(await ownersOf(tx, pool, keys))),

    async pick({ pool, ...needs }) {
      const member = new Chooser(pool, await db.read((tx) => liveMembers(tx, pool))).pick(needs, random());
      if (typeof member === 'string') throw new WaybillError('NO_WORKER', member);
      return toContact(member);
    },

    listWorkers: ({ pool }) => db.read(async (tx) => ({ workers: (await liveMembers(tx, pool)).map(toSummary) })),
    getGroup: ({ pool, key }) => db.read(async (tx) => ({ group: await groupOf(tx, pool, key) })),
    setGroup: (request) => done(db.write((tx) => setGroup(tx, request))),

    awaitHandover: (request, { signal }) =>
      watch(context, [topics.released(request.pool), topics.memberGone], signal, async () =>
        (await db.read((tx) => isBeingHandedOver(tx, request))) ? recheckMs : {},
      ),

    setQuotas: ({ pool, quotas }) => done(db.write((tx) => setQuotas(tx, pool, quotas))),
    setIdleTimeout: ({ pool, idleMs = null }) => done(db.write((tx) => setIdleTimeout(tx, pool, idleMs))),
  };
}

/** The calls for one pool are served as one. */
async function assignAll(tx: Transaction, requests: AssignRequest[]): Promise<Assignments[]> {
  const replies = new Map<AssignRequest, Assignments>();
  for (const [pool, alike] of Map.groupBy(requests, ({ pool }) => pool)) {
    const wishes = alike.flatMap(({ wishes }) => wishes);
    const found = await assignKeys(tx, pool, wishes);
    for (const request of alike) replies.set(request, toAssignments(found.splice(0, request.wishes.length)));
  }
  return requests.map((request) => replies.get(request) as Assignments);
}

function toAssignments(found: (Ownership | string | undefined)[]): Assignments {
  const workers: Contact[] = [];
  const indexes = new Map<number, number>();
  const assignments = found.map((ownership): AssignmentMessage => {
    if (typeof ownership !== 'object') return { token: 0, worker: 0, refusal: ownership };
    const { member, token, checksum, missedGroup } = ownership;
    if (!indexes.has(member.id)) indexes.set(member.id, workers.push(toContact(member)) - 1);
    const assignment: AssignmentMessage = { token, worker: indexes.get(member.id) as number };
    if (checksum !== null) assignment.checksum = checksum;
    if (missedGroup !== undefined) assignment.missedGroup = missedGroup;
    return assignment;
  });
  return { assignments, workers };
}

function toContact({ name, url, group }: MemberRow): Contact {
  return { id: name, url: url ?? undefined, group };
}

function toSummary(member: MemberRow): WorkerSummary {
  return {
    ...toContact(member),
    labels: JSON.parse(member.labels),
    capacity: member.capacity ?? undefined,
    deployment: member.deployment ?? undefined,
    available: member.available === 1,
    loadFactor: member.load,
    keys: member.keys,
    joinedAt: member.joinedAt,
  };
}
