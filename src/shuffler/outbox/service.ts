import type { Context } from '../../db/part.js';
import { longIdleMs } from '../../db/upkeep.js';
import { watch } from '../../db/watch.js';
import type { Outbox } from '../../generated/waybill/v1/shuffler_pb.js';
import { checkKey } from '../../support/names.js';
import type { Implementation } from '../../support/service.js';
import { checkEnvelopeSize } from '../checks.js';
import { checkDestination } from '../destination.js';
import { notices } from '../notices.js';
import { addEnvelopes, countEnvelopes, selectEnvelopes } from './rules.js';

export function outboxService(context: Context): Implementation<typeof Outbox> {
  const { db } = context;
  return {
    async add({ to = { url: '', cobalt: false, insecure: false }, envelope }) {
      checkDestination(to);
      checkEnvelopeSize(envelope);
      await db.writeMerged(addEnvelopes, { to, envelope });
      return {};
    },

    count: ({ url }) =>
      db.read(async (tx) => (await tx.first(countEnvelopes, { url: checkKey('URL', url) })) ?? { pending: 0 }),

    awaitEmpty: ({ url }, { signal }) =>
      watch(context, [notices.outboxSent], signal, async () => {
        const waiting = await db.read((tx) => tx.first(selectEnvelopes, { url: checkKey('URL', url), after: 0 }));
        return waiting ? longIdleMs : { pending: 0 };
      }),
  };
}
