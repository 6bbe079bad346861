import { watch } from '../db/watch.js';
import type { Links } from '../generated/waybill/v1/links_pb.js';
import { changeNode } from '../state/rules/node.js';
import { mintNodeId } from '../state/stamps.js';
import { Bell } from '../support/bell.js';
import { WaybillError } from '../support/errors.js';
import { includes } from '../support/key-expr.js';
import { quote } from '../support/names.js';
import type { Implementation } from '../support/service.js';
import { follow, onAbort } from '../support/signals.js';
import type { LinkContext } from './context.js';
import { fromTrouble, refusedError } from './errors.js';
import type { Trouble } from './messages.js';
import { describeLinks, describeShared } from './rules/describe.js';
import { type Carried, carriedBy, declareLink, findLink, forgetLinks, outboundId } from './rules/records.js';
import { askToSync } from './rules/sync-requests.js';
import { topics } from './tables.js';
import { clearGonePeers } from './upkeep/clear-gone-peers.js';

const lookAgainMs = 5000;
const maxUnreadTroubles = 10;

function unknownLinkError(name: string): WaybillError {
  return new WaybillError('NOT_FOUND', `There is no link to ${quote(name)}. It may have been forgotten.`);
}

function checkCovers(running: Carried, wanted: Carried): object {
  const [left] = (['state', 'forward', 'pull'] as const).flatMap((kind) =>
    wanted[kind].filter((name) => !running[kind].some((each) => includes(each, name))),
  );
  if (left === undefined) return {};
  throw refusedError(
    `This node already has a link to that URL, which leaves out ${quote(left)}. This one runs once that is closed`,
  );
}

/** The code of connections is loaded only once there is one. */
export function linksService(context: LinkContext): Implementation<typeof Links> {
  const { db, connections } = context;
  return {
    async *connect(frames, call) {
      yield* (await import('./accept.js')).accept(context, frames, call);
    },

    async declare(settings) {
      await db.write((tx) => declareLink(tx, settings.url, settings));
      return {};
    },

    async *run(settings, { signal }) {
      const { Dialler } = await import('./dial.js');
      const [stop, bell] = [follow(signal, db.closing), new Bell()];
      onAbort(stop.signal, bell.ring);
      const troubles: Trouble[] = [];
      const tell = (trouble: Trouble) => {
        if (troubles.length < maxUnreadTroubles) troubles.push(trouble);
        bell.ring();
      };
      const running = new Dialler(context, settings, tell).run(stop.signal);
      try {
        for (; !stop.signal.aborted; await bell.wait()) yield* troubles.splice(0);
      } finally {
        stop.abort();
        await running;
      }
    },

    async awaitSynced(settings, { signal }) {
      const { url: name } = settings;
      const id = outboundId(name);
      const asked = await db.write((tx) => askToSync(tx, id));
      return watch(context, [topics.answered], signal, async () => {
        const link = await db.read((tx) => findLink(tx, id));
        if (!link || asked === undefined || link.asked < asked) throw unknownLinkError(name);
        if (link.answered >= asked) return checkCovers(carriedBy(link), settings);
        if (link.refused >= asked && link.lastError) throw fromTrouble(JSON.parse(link.lastError));
        return lookAgainMs;
      });
    },

    async list({ name }) {
      await connections.flush().catch(() => {});
      return describeLinks(db, name);
    },

    listShared: async (request) => ({ blobs: await db.read((tx) => describeShared(tx, request)) }),

    async forget({ name }) {
      const forgotten = await db.write((tx) => forgetLinks(tx, name));
      await Promise.all([connections.flush(true), clearGonePeers(db)]);
      return { forgotten };
    },

    renewNodeId: () =>
      db.write((tx) => changeNode(tx, (node) => ({ node: Object.assign(node, { id: mintNodeId() }).id }))),
  };
}
