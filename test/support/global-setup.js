import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { needs } from './needs.js';
import { startPostgres } from './postgres-server.js';

export default async function setUp(project) {
  const has = Object.fromEntries(Object.entries(needs).map(([name, [check]]) => [name, check()]));
  const postgres = has.postgres ? await startPostgres() : undefined;
  // Servers keep notes and tokens here, in place of the user's own folder.
  const state = mkdtempSync(join(tmpdir(), 'waybill-state-'));
  process.env.XDG_STATE_HOME = state;
  // The hundreds of processes that the tests start then compile the package only once.
  process.env.NODE_COMPILE_CACHE = join(state, 'compiled');
  project.provide('has', has);
  project.provide('postgresUrl', postgres?.url);

  return async () => {
    await postgres?.remove();
    rmSync(state, { recursive: true });
    for (const [name, [, tests, remedy]] of Object.entries(needs)) {
      if (!has[name]) console.warn(`Skipped ${tests}. They need ${remedy}.`);
    }
  };
}
