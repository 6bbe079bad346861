import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export const kill = ({ actors }) =>
  Object.values(actors).map((actor) => ({
    holds: [actor.name],
    kills: true,
    async cause() {
      const killed = await actor.kill();
      await actor.start();
      return killed;
    },
  }));

/** About half of a worker's pauses outlast its lease. */
export const pause = ({ actors }) =>
  Object.values(actors).map((actor) => ({
    holds: [actor.name],
    async cause(strength) {
      actor.signal('SIGSTOP');
      await sleep(100 + strength * (actor.name.startsWith('worker') ? 4000 : 1000));
      const stopped = /^State:\s+T/m.test(readFileSync(`/proc/${actor.pid}/status`, 'utf8'));
      actor.signal('SIGCONT');
      return stopped;
    },
  }));
