import type { Context } from '../db/part.js';
import { longIdleMs } from '../db/upkeep.js';
import { watch } from '../db/watch.js';
import type { Members } from '../generated/waybill/v1/pools_pb.js';
import type { Implementation } from '../support/service.js';
import { waitUpTo } from '../support/signals.js';
import { join, leave, update } from './rules/joining.js';
import { isLiveAndOwn, keyChanges } from './rules/members.js';
import { releaseKeys } from './rules/release.js';
import { topics } from './topics.js';

export function membersService(context: Context): Implementation<typeof Members> {
  const { db } = context;
  return {
    join: async (request, { caller }) => ({ group: await db.write((tx) => join(tx, caller, request)) }),

    async update(request, { caller }) {
      await db.write((tx) => update(tx, caller, request));
      return {};
    },

    async awaitKeys(request, { caller, signal }) {
      const read = () => db.read((tx) => keyChanges(tx, caller, request));
      if (request.waitMs === 0) return read();
      const found = await waitUpTo(request.waitMs, signal, (until) =>
        watch(context, [topics.member(request.memberId)], until, async () => {
          const response = await read();
          return response.gone || response.changes.length > 0 ? response : longIdleMs;
        }),
      );
      return found ?? { changes: [], gone: false };
    },

    release: ({ keys, ...member }, { caller }) =>
      db.write(async (tx) => {
        const own = await isLiveAndOwn(tx, caller, member);
        return { missedGroups: own ? await releaseKeys(tx, member.pool, member.memberId, keys) : [] };
      }),

    async leave(request, { caller }) {
      await db.write((tx) => leave(tx, caller, request));
      return {};
    },
  };
}
