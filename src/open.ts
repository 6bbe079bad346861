import { kindOf, usesThread } from './engine/config.js';
import { EngineThread } from './engine/thread.js';
import type { OpenOptions } from './open-options.js';
import { createReporter } from './support/reporter.js';
import type { Waybill } from './waybill.js';

/**
 * Opens a folder, `:memory:`, a `postgres://` URL or a server's `grpcs://` URL. With no argument it opens
 * `$WAYBILL_URL`, or else `./waybill-data`.
 */
export async function open(url?: string | URL, options?: OpenOptions): Promise<Waybill> {
  // Loading modules is most of a start. So the engine's thread begins first, and both load theirs at once.
  const thread = usesThread(options ?? {})
    ? new EngineThread(kindOf(String(url ?? process.env.WAYBILL_URL)))
    : undefined;
  try {
    const { resolveOpen } = await import('./open-options.js');
    const { engine, presence, onError, clock, random } = resolveOpen(url, options);
    const report = createReporter(onError);
    const [backend, { Waybill }, { ChunkThreads }] = await Promise.all([
      thread?.open(engine, report) ??
        import('./engine/backend.js').then(({ openBackend }) => openBackend(engine, { report, clock, random })),
      import('./waybill.js'),
      import('./blobs/threads/chunk-threads.js'),
    ]);
    return new Waybill(
      { ...backend, target: engine.target, chunkThreads: new ChunkThreads(engine.threads) },
      presence,
      clock,
      report,
    );
  } catch (error) {
    await thread?.stop();
    throw error;
  }
}
