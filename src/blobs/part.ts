import type { Context } from '../db/part.js';
import { blobsService } from './blobs-service.js';
import { migrations } from './migrations.js';
import { Mill } from './mill/mill.js';
import { depotOpener } from './open-depot.js';
import type { Location } from './stores/store.js';
import { createCollector } from './upkeep/collector.js';

export function blobsPart({ db }: Context, location: Location | undefined, threads: boolean) {
  const depot = depotOpener(db, location);
  const mill = new Mill(threads);
  const collector = createCollector(db, depot.open);
  return {
    migrations,
    upkeep: location ? [collector.task] : [],
    services: { blobs: blobsService(db, depot, mill, collector.collectAll) },
    /** What links share with it. */
    shared: { openDepot: depot.open },
    close: () => Promise.all([depot.close(), mill.close()]),
  };
}
