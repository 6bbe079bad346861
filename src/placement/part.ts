import type { Context } from '../db/part.js';
import { checksumsService, electionsService, heartbeatsService, permitsService } from './coordination-services.js';
import { membersService } from './members-service.js';
import { poolsService } from './pools-service.js';
import { migrations } from './tables.js';
import { clearGoneMembers } from './upkeep/clear-gone-members.js';
import { evictExpiredClients } from './upkeep/evict-expired-clients.js';
import { expireIdleKeys } from './upkeep/expire-idle-keys.js';
import { sweeps } from './upkeep/sweeps.js';

export function placementPart(context: Context) {
  return {
    migrations,
    upkeep: [evictExpiredClients(), clearGoneMembers, expireIdleKeys, ...sweeps],
    services: {
      heartbeats: heartbeatsService(context),
      pools: poolsService(context),
      members: membersService(context),
      elections: electionsService(context),
      permits: permitsService(context),
      checksums: checksumsService(context),
    },
  };
}
