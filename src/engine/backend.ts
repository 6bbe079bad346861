import { Keeper } from '../generated/waybill/local/keeper_pb.js';
import { createKeeper } from '../placement/keeper.js';
import { systemClock } from '../support/clock.js';
import { bind } from './bind.js';
import type { BackendConfig, Hooks } from './config.js';
import { withRetries } from './retry.js';
import type { Backend } from './services.js';

/** Opens an engine or a connection to a server, in this thread, and loads only the code that it needs. */
export async function openBackend(config: BackendConfig, hooks: Hooks): Promise<Backend> {
  const { target, busyTimeoutMs } = config;
  const { services, close } =
    target.kind === 'grpc'
      ? await (await import('./remote.js')).connectToServer(target, busyTimeoutMs)
      : await (await import('./engine.js')).openEngine({ ...config, target }, hooks);

  const keeper = createKeeper(services.heartbeats, hooks.clock ?? systemClock, hooks.report);
  return {
    services: { ...services, ...withRetries(services, busyTimeoutMs), ...bind({ keeper: Keeper }, { keeper }) },
    close,
  } as Backend;
}
