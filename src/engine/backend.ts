import { Keeper } from '../generated/waybill/local/keeper_pb.js';
import { createKeeper } from '../placement/keeper.js';
import { systemClock } from '../support/clock.js';
import { bind } from './bind.js';
import type { BackendConfig, Hooks, TargetKind } from './config.js';
import { withRetries } from './retry.js';
import type { Backend } from './services.js';

/** Loads the code that `openBackend` is going to need, while the application's thread still reads its options. */
export async function preload(kind: TargetKind): Promise<void> {
  if (kind === 'grpc') await import('./remote.js');
  else
    await Promise.all([import('./engine.js'), import('../db/connect.js').then(({ loadDriver }) => loadDriver(kind))]);
}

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
