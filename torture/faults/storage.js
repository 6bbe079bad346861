import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** How long a fault waits for somebody to run into it. */
const unnoticedMs = 2000;

const usersOf = (store, actors) => Object.values(actors).filter((actor) => actor.store === store);

/** Calls `step` until it gives true, and then for `lingerMs` more. False if it never does. */
async function untilNoticed(step, lingerMs) {
  for (const endsAt = Date.now() + unnoticedMs; !step(); await sleep(50)) if (Date.now() > endsAt) return false;
  await sleep(lingerMs);
  return true;
}

/** A folder has no server. It recovers from its log when all that had it open have died. */
export function restart({ stores: { hub }, actors }) {
  if (hub.postgres) {
    return ['immediate', 'fast'].map((mode) => ({
      holds: ['database'],
      async cause() {
        await hub.revive();
        const stopped = await hub.postgres.stop(mode).then(
          () => true,
          () => false,
        );
        await hub.revive();
        return stopped;
      },
    }));
  }
  const users = usersOf(hub, actors);
  async function cause() {
    const killed = await Promise.all(users.map((actor) => actor.kill()));
    await Promise.all(users.map((actor) => actor.start()));
    return killed.every(Boolean);
  }
  return [{ holds: users.map(({ name }) => name), kills: true, cause }];
}

export const fullDisk = ({ stores, actors }) =>
  ['site', 'hub'].map((name) => {
    const { disk, postgres, revive } = stores[name];
    let complaints = 0;
    for (const actor of usersOf(stores[name], actors)) actor.on('disk full', () => complaints++);

    async function cause(strength) {
      const [before, logged] = [complaints, postgres && statSync(postgres.log).size];
      // PostgreSQL tells its clients nothing if it is its own log that has no room.
      const inLog = () => postgres && readFileSync(postgres.log).includes('No space left on device', logged);
      const noticed = await untilNoticed(() => {
        disk.fill();
        return complaints > before || inLog();
      }, strength * 500);
      disk.free();
      await revive?.();
      return noticed;
    }
    return { holds: [postgres ? 'database' : `${name}'s disk`], cause };
  });

export function failingSyncs({ stores: { hub }, actors }) {
  const onFolders = Object.values(actors).filter(({ store }) => store.disk && !store.postgres);
  const faults = onFolders.map((actor) => ({
    holds: [actor.name],
    cause: (strength) => failSyncs([actor.pid], strength * 400),
  }));
  async function failDatabase() {
    await hub.revive();
    const failed = await failSyncs(hub.postgres.pids(), 0);
    await hub.revive();
    return failed;
  }
  return hub.postgres ? [...faults, { holds: ['database'], cause: failDatabase }] : faults;
}

async function failSyncs(pids, lingerMs) {
  const syncs = 'fsync,fdatasync';
  const flags = ['-f', '-qq', '-e', `trace=${syncs}`, '-e', `inject=${syncs}:error=EIO`, '-p', pids.join()];
  // It can hang as it lets go of a process that is dying.
  const tracer = spawn('strace', flags, {
    stdio: ['ignore', 'ignore', 'pipe'],
    timeout: 10_000,
    killSignal: 'SIGKILL',
  });
  const closed = once(tracer, 'close');
  let trace = '';
  tracer.stderr.on('data', (text) => {
    trace += text;
  });
  await untilNoticed(() => trace.includes('(INJECTED)'), lingerMs);
  tracer.kill('SIGINT');
  await closed;
  return trace.includes('(INJECTED)');
}
