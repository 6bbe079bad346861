import type { Context, Part } from '../db/part.js';
import type { Placement } from '../generated/waybill/v1/placement_pb.js';
import { WaybillError } from '../support/errors.js';
import { limits } from '../support/limits.js';
import type { Implementation } from '../support/service.js';
import { evictExpiredClients } from './evict-expired-clients.js';
import { beat, disconnect } from './heartbeats.js';
import { migrations } from './tables.js';

export function placementPart({ db }: Context): Part<{ placement: Implementation<typeof Placement> }> {
  return {
    migrations,
    upkeep: [evictExpiredClients()],
    services: {
      placement: {
        async heartbeat({ clientId, leaseMs }, { caller }) {
          if (leaseMs < limits.minLeaseMs || leaseMs > limits.maxLeaseMs) {
            throw new WaybillError('INVALID_ARGUMENT', 'A lease lasts from 200 ms to a day.');
          }
          return { clientId: await db.writeUrgent((tx) => beat(tx, caller, clientId, leaseMs)) };
        },

        async disconnect({ clientId }, { caller }) {
          await db.writeUrgent((tx) => disconnect(tx, caller, clientId));
          return {};
        },
      },
    },
  };
}
