import { randomUUID } from 'node:crypto';
import { checkExpression } from '../state/keys.js';
import { readNode } from '../state/rules/node.js';
import { isNodeId } from '../state/stamps.js';
import { formatDuration } from '../support/duration.js';
import { closedError, type ErrorCode, hasCode, isPassing, WaybillError } from '../support/errors.js';
import { isId } from '../support/ids.js';
import { includes } from '../support/key-expr.js';
import { limits } from '../support/limits.js';
import { quote } from '../support/names.js';
import { type Call, type Caller, deniedError } from '../support/service.js';
import { onAbort, pause } from '../support/signals.js';
import { offerChannels, openChannels } from './channels.js';
import { checkQueues } from './checks.js';
import { nowOf } from './clocks.js';
import type { LinkContext } from './context.js';
import { expect, refusedError, toTrouble, twinError } from './errors.js';
import { carryJobsAndFiles } from './jobs-and-files.js';
import type { Frame, HelloRequest } from './messages.js';
import type { Peer } from './peer.js';
import { Replica } from './replica.js';
import { Responder } from './responder.js';
import { roles } from './roles.js';
import { findRivals, type Hold, holdLink, noteEnd } from './rules/holds.js';
import { inboundId, isConnected } from './rules/records.js';
import { noteSynced } from './rules/sync-requests.js';
import { silenceMs } from './tables.js';
import { Connection, protocolVersion } from './wire/connection.js';

const helloMs = 30_000;
const lookAgainMs = 100;

/** Serves a link that another node has dialled, until either side ends it. */
export function accept(
  context: LinkContext,
  frames: AsyncIterable<Frame>,
  { caller, signal }: Call,
): AsyncIterable<Frame> {
  const { db, connections, report } = context;
  const connection = new Connection();
  const impatience = setTimeout(
    () => connection.end(new WaybillError('TIMEOUT', 'A link must begin with a hello.')),
    helloMs,
  );
  const unfollows = [
    onAbort(signal, () => connection.end(new WaybillError('UNAVAILABLE', 'The connection has ended.'))),
    onAbort(db.closing, () => connection.end(closedError())),
  ];
  let hold: Hold | undefined;

  connection.handlers.hello = (hello) => {
    clearTimeout(impatience);
    connection.handlers = { ping: async () => ({ now: await nowOf(context) }) };
    hold = isNodeId(hello.node) ? { id: inboundId(caller.name, hello.node), connection: randomUUID() } : undefined;
    expect(hold !== undefined, "a node's id");
    return welcome(context, connection, caller, hello, hold);
  };

  onAbort(connection.signal, async ({ reason }) => {
    clearTimeout(impatience);
    for (const unfollow of unfollows) unfollow();
    // Sites come and go, which is no trouble for the node that they dial.
    const trouble = isPassing(reason) || hasCode(reason, 'CLOSED', 'ABORTED') ? undefined : toTrouble(reason);
    if (trouble)
      report(new WaybillError(trouble.code as ErrorCode, `The link from ${quote(caller.name)}: ${trouble.message}`));
    const held = hold;
    if (held) await Promise.allSettled([connections.remove(connection), db.write((tx) => noteEnd(tx, held, trouble))]);
  });

  void connection.listen(frames);
  return connection.frames();
}

async function welcome(context: LinkContext, connection: Connection, caller: Caller, hello: HelloRequest, hold: Hold) {
  const { db, bucketMs, connections } = context;
  const { id: node, salt } = await db.read(readNode);
  checkHello(hello, node, bucketMs);
  const state = hello.state.map(checkExpression);
  const offered = offerChannels(state, caller);
  const channels = openChannels(state, offered, { salt, bucketMs }, 'accepts');

  await outwaitTwin(context, hello, hold, connection.signal);
  const { name, reach } = caller;
  const allows = (patterns: string[] | undefined, queue: string) =>
    patterns?.some((each) => includes(each, queue)) ?? true;
  const pull = hello.pull.filter((queue) => allows(reach?.works, queue));
  const numbered = await db.write((tx) => holdLink(tx, { ...hello, ...hold, name, state, pull }, channels));
  if (connection.signal.aborted) await db.write((tx) => noteEnd(tx, hold, undefined));
  connection.signal.throwIfAborted();
  connections.add(connection, hold);
  connection.cap(hello.bandwidth);

  const peer: Peer = {
    ...{ context, connection, hold, channels, ...numbered, name, node: hello.node, role: hello.role },
    ...{ caller, supplier: caller, reader: caller, trusted: false, works: pull, adds: hello.forward },
    refusalOf: (queue) => (allows(reach?.adds, queue) ? undefined : deniedError(name, `add on ${quote(queue)}`)),
  };
  const replica = new Replica(peer);
  const responder = new Responder(replica, caller.name);
  await replica.start();
  const jobsAndFiles = carryJobsAndFiles(peer);
  Object.assign(connection.handlers, {
    ...jobsAndFiles.handlers,
    flush: () => jobsAndFiles.flush().then(() => ({})),
    push: (request) => replica.take(request),
    digest: (request) => responder.digest(request),
    open: (request) => responder.open(request),
    narrow: async (request) => responder.narrow(request),
    settle: (request) => responder.settle(request),
  } satisfies typeof connection.handlers);
  await db.write((tx) => noteSynced(tx, hold, 0));
  return { node, salt, channels: offered, role: context.role, pull };
}

function checkHello(hello: HelloRequest, ownNode: string, ownBucketMs: number) {
  const { version, node, instance, state, bucketMs, role } = hello;
  if (version !== protocolVersion) {
    throw refusedError(
      `The nodes speak versions ${version} and ${protocolVersion} of the link protocol. Upgrade the older Waybill`,
    );
  }
  checkQueues(hello);
  const sane = Number.isSafeInteger(bucketMs) && bucketMs > 0 && role < roles.length;
  expect(sane && isId(instance) && state.length <= limits.maxLinkExpressions, 'settings within their limits');
  if (bucketMs !== ownBucketMs) {
    const widths = `${formatDuration(bucketMs)} and ${formatDuration(ownBucketMs)}`;
    throw refusedError(`The nodes' digests have buckets of ${widths}. Give both the same replication.bucket`);
  }
  if (node === ownNode) throw twinError(node);
}

/** Another link may hold this node's id. It is a twin if it is heard from again, and dead if it stays silent. */
async function outwaitTwin(
  context: LinkContext,
  { node, instance }: HelloRequest,
  { id }: Hold,
  signal: AbortSignal,
): Promise<void> {
  const arrivedAt = await nowOf(context);
  const endsAt = performance.now() + silenceMs;
  while (performance.now() < endsAt) {
    signal.throwIfAborted();
    const rivals = await context.db.read(async (tx) =>
      (await findRivals(tx, node, id)).filter((link) => link.instance !== instance && isConnected(link, tx.now)),
    );
    if (rivals.length === 0) return;
    if (rivals.some(({ lastSeenAt }) => (lastSeenAt ?? 0) > arrivedAt + lookAgainMs)) throw twinError(node);
    await pause(lookAgainMs, signal);
  }
}
