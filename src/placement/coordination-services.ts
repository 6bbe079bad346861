import type { Context } from '../db/part.js';
import { watch } from '../db/watch.js';
import type { Checksums, Elections, Permits } from '../generated/waybill/v1/coordination_pb.js';
import type { Heartbeats } from '../generated/waybill/v1/heartbeats_pb.js';
import { mintSecret } from '../support/secrets.js';
import type { Implementation } from '../support/service.js';
import { checksumOf, setChecksum } from './rules/checksums.js';
import { leadOf, resign, stand } from './rules/elections.js';
import { requireFence } from './rules/fence.js';
import { beat, disconnect, requireTerm } from './rules/heartbeats.js';
import { issuePermit, readPermit, redeemPermit } from './rules/permits.js';
import { topics } from './topics.js';

export function heartbeatsService({ db }: Context): Implementation<typeof Heartbeats> {
  return {
    beat: ({ clientId, leaseMs }, { caller }) => db.writeUrgent((tx) => beat(tx, caller, clientId, leaseMs)),

    async disconnect({ clientId }, { caller }) {
      await db.writeUrgent((tx) => disconnect(tx, caller, clientId));
      return {};
    },
  };
}

export function electionsService(context: Context): Implementation<typeof Elections> {
  const { db } = context;
  return {
    stand: (request, { caller }) =>
      db.write(async (tx) => {
        if (request.clientId !== undefined) await requireTerm(tx, caller, request.clientId, request.term ?? 0);
        return { token: await stand(tx, request) };
      }),

    async resign({ name, ticket }) {
      await db.write((tx) => resign(tx, name, ticket));
      return {};
    },

    awaitVacancy: ({ name }, { signal }) =>
      watch(context, [topics.resigned(name), topics.clientGone], signal, () =>
        db.read(async (tx) => {
          const lead = await leadOf(tx, name);
          return lead ? lead.endsAt - tx.now : {};
        }),
      ),
  };
}

export function permitsService({ db }: Context): Implementation<typeof Permits> {
  return {
    async issue({ name, json, ttlMs }) {
      const secret = mintSecret('wbp');
      await db.write((tx) => issuePermit(tx, { name, secret }, json, ttlMs));
      return { secret };
    },

    read: (request) => db.read((tx) => readPermit(tx, request)),
    redeem: (request) => db.write((tx) => redeemPermit(tx, request)),
  };
}

export function checksumsService({ db }: Context): Implementation<typeof Checksums> {
  return {
    async set(checksum) {
      await db.write(async (tx) => {
        if (checksum.fence) await requireFence(tx, checksum.fence);
        setChecksum(tx, checksum);
      });
      return {};
    },

    get: ({ family, key }) => db.read(async (tx) => ({ checksum: await checksumOf(tx, family, key) })),
  };
}
