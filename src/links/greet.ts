import { readNode } from '../state/rules/node.js';
import { isNodeId, isSalt } from '../state/stamps.js';
import { type Report, WaybillError } from '../support/errors.js';
import { intersects } from '../support/key-expr.js';
import { quote } from '../support/names.js';
import { application } from '../support/service.js';
import { openChannels } from './channels.js';
import { nowOf } from './clocks.js';
import type { LinkContext } from './context.js';
import { expect } from './errors.js';
import { carryJobsAndFiles } from './jobs-and-files.js';
import type { LinkSettings } from './messages.js';
import type { Peer } from './peer.js';
import { Replica } from './replica.js';
import { roles } from './roles.js';
import { type Hold, holdLink } from './rules/holds.js';
import { type Connection, type Handlers, protocolVersion } from './wire/connection.js';

interface Attempt {
  connection: Connection;
  hold: Hold;
  instance: string;
}

/** The dialling side's start of a connection. accept.ts has the other side's. */
export async function greet(context: LinkContext, settings: LinkSettings, attempt: Attempt, report: Report) {
  const { connection } = attempt;
  const greeting = meet(context, settings, attempt, report).then(async (peer) => {
    const replica = new Replica(peer);
    await replica.start();
    const jobsAndFiles = carryJobsAndFiles(peer);
    const handlers: Handlers = { ...jobsAndFiles.handlers, push: (request) => replica.take(request) };
    return { replica, jobsAndFiles, handlers };
  });

  // The other side may call before this one is ready.
  connection.handlers = { ping: async () => ({ now: await nowOf(context) }) };
  connection.ready = greeting.then(({ handlers }) => Object.assign(connection.handlers, handlers), connection.end);
  return greeting;
}

async function meet(
  context: LinkContext,
  settings: LinkSettings,
  { connection, hold, instance }: Attempt,
  report: Report,
): Promise<Peer> {
  const { db, bucketMs } = context;
  const { url, state, forward, pull, bandwidth } = settings;
  const { id: ownNode } = await db.read(readNode);
  connection.cap(bandwidth);
  const own = { version: protocolVersion, node: ownNode, instance, bucketMs, role: context.role };
  const welcome = await connection.call('hello', { ...own, state, forward, pull, bandwidth });
  const { node, salt, role, channels: offered } = welcome;
  expect(isNodeId(node) && isSalt(salt) && role < roles.length, "a node's id, salt and role");

  const channels = openChannels(state, offered, { salt, bucketMs }, 'dials');
  const lacks = (right: string, name: string) =>
    report(new WaybillError('PERMISSION_DENIED', `Its token may ${right} ${quote(name)}.`));
  for (const named of state)
    if (!offered.some(({ allowed }) => intersects(named, allowed ?? named))) lacks('neither read nor write', named);
  for (const queue of pull) if (!welcome.pull.includes(queue)) lacks('not work', queue);

  const numbered = await db.write((tx) =>
    holdLink(tx, { ...hold, name: url, state, forward, pull, node, role, instance: null }, channels),
  );
  const reach = { queues: [...forward, ...pull], keys: state, writes: [], adds: [], works: [] };
  return {
    ...{ context, connection, hold, channels, ...numbered, name: url, node, role },
    ...{ caller: application, supplier: { name: url }, reader: { name: url, reach } },
    ...{ trusted: true, works: forward, adds: pull },
    refusalOf: (queue) =>
      pull.includes(queue)
        ? undefined
        : new WaybillError('PERMISSION_DENIED', `The link doesn't pull ${quote(queue)}.`),
  };
}
