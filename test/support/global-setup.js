import { needs } from './needs.js';
import { startPostgres } from './postgres-server.js';

export default async function setUp(project) {
  const has = Object.fromEntries(Object.entries(needs).map(([name, [check]]) => [name, check()]));
  const postgres = has.postgres ? await startPostgres() : undefined;
  project.provide('has', has);
  project.provide('postgresUrl', postgres?.url);

  return async () => {
    await postgres?.remove();
    for (const [name, [, tests, remedy]] of Object.entries(needs)) {
      if (!has[name]) console.warn(`Skipped ${tests}. They need ${remedy}.`);
    }
  };
}
