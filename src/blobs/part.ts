import type { Context } from '../db/part.js';
import { blobsService } from './blobs-service.js';
import { migrations } from './migrations.js';
import { chunkStoreOpener } from './open-chunk-store.js';
import type { Location } from './stores/store.js';
import { ChunkThreads } from './threads/chunk-threads.js';
import { createCollector } from './upkeep/collector.js';

export function blobsPart({ db }: Context, location: Location | undefined, threads: boolean) {
  const chunkStore = chunkStoreOpener(db, location);
  const chunkThreads = new ChunkThreads(threads);
  const collector = createCollector(db, chunkStore.open);
  return {
    migrations,
    upkeep: location ? [collector.task] : [],
    services: { blobs: blobsService(db, chunkStore, chunkThreads, collector.collectAll) },
    /** What links share with it. */
    shared: { openChunkStore: chunkStore.open },
    close: () => Promise.all([chunkStore.close(), chunkThreads.close()]),
  };
}
