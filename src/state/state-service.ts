import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../db/database.js';
import type { Transaction } from '../db/transaction.js';
import type { State } from '../generated/waybill/v1/state_pb.js';
import { requireFence } from '../placement/rules/fence.js';
import type { Implementation } from '../support/service.js';
import { waitUpTo } from '../support/signals.js';
import { deletable, readable, requireKeys } from './access.js';
import type { Feed } from './feed.js';
import { checkExpression } from './keys.js';
import { changeNode, readNode } from './rules/node.js';
import { getEntries, scanKeys, toMessage, withValues } from './rules/read.js';
import type { Scopes } from './rules/scopes.js';
import { checkCursor, unwatch, watch } from './rules/watchers.js';
import { type Order, stampAndStore, write } from './rules/write.js';

export function stateService(db: Database, scopes: Scopes, feed: Feed): Implementation<typeof State> {
  const writeAll = (tx: Transaction, orders: Order[]) => write(tx, scopes, orders);

  return {
    async write(request, { caller }) {
      const keys = caller.reach ? request.writes.map(({ key }) => key) : [];
      requireKeys(caller, 'write', keys);
      await db.writeMerged(writeAll, { ...request, caller });
      return {};
    },

    async deleteMatching({ expression, fence }, { caller }) {
      const selection = deletable(caller, checkExpression(expression));
      const deleteAfter = (after: string) =>
        db.write(async (tx) => {
          if (fence) await requireFence(tx, fence);
          return changeNode(tx, async (node) => {
            const page = await scanKeys(tx, selection, after);
            const deletes = page.rows.map(({ key }) => ({ key }));
            await stampAndStore({ tx, node, scopes }, deletes);
            return page;
          });
        });

      let deleted = 0;
      for (let after: string | undefined = ''; after !== undefined;) {
        const { rows, next } = await deleteAfter(after);
        deleted += rows.length;
        after = next;
      }
      return { deleted };
    },

    async get({ keys }, { caller }) {
      requireKeys(caller, 'read', keys);
      return db.read((tx) => getEntries(tx, keys));
    },

    // A page ends at a key that is in it, since the caller may not be allowed to know of the others.
    async list({ expression, afterKey, cursor = Infinity }, { caller, signal }) {
      const selection = readable(caller, checkExpression(expression));
      for (let after = afterKey; ; await nextTurn(undefined, { signal })) {
        const { entries, more, next } = await db.read(async (tx) => {
          const { rows, next } = await scanKeys(tx, selection, after);
          const shown = rows.filter(({ seq }) => seq <= cursor);
          const entries = (await withValues(tx, shown)).map(toMessage);
          return { entries, more: next !== undefined || entries.length < shown.length, next };
        });
        if (entries.length > 0 || next === undefined) return { entries, more };
        after = next;
      }
    },

    watch: (request, { caller }) => db.write((tx) => watch(tx, caller, request)),

    async unwatch({ watcher }, { caller }) {
      await db.write((tx) => unwatch(tx, caller, watcher));
      return {};
    },

    async awaitChanges({ expression, cursor: from, waitMs }, { caller, signal }) {
      const { has } = readable(caller, checkExpression(expression));
      let cursor = from;
      const entries = await waitUpTo(waitMs, signal, async (until) => {
        for (;;) {
          const changes = await feed.after(cursor, until);
          checkCursor(cursor, { ...changes.node, seq: changes.to });
          cursor = changes.to;
          const matching = changes.entries.filter(({ key }) => has(key));
          if (matching.length > 0 || until.aborted) return matching.map(toMessage);
          if (changes.to < changes.node.seq) await nextTurn();
        }
      });
      if (!entries) checkCursor(cursor, await db.read(readNode));
      return { entries: entries ?? [], cursor };
    },
  };
}
