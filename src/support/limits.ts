const KiB = 1024;
const MiB = 1024 * KiB;
const GiB = 1024 * MiB;

/** The largest value that a 32-bit column holds. */
export const maxInt32 = 2 ** 31 - 1;

/** Input past one of these is refused. docs/limits.md lists them. */
export const limits = {
  maxPayloadBytes: 16 * MiB,
  maxPayloadDepth: 500,
  maxProgressBytes: 64 * KiB,
  maxLogLines: 1000,
  maxLogLineLength: 4096,
  maxWatchers: 1000,
  minEveryMs: 10,
  maxMissedTicks: 100,
  maxPermitBytes: 64 * KiB,
  maxNameBytes: 255,
  maxKeyBytes: 1024,
  maxLabels: 32,
  maxValueBytes: MiB,
  maxLinkExpressions: 32,
  maxLinkQueues: 100,
  minBandwidth: 1000,
  maxLinkChannels: 128,
  maxNodesPerToken: 1000,
  maxScopesPerToken: 2000,
  maxFiles: 1000,
  maxBlobBytes: 4096 * GiB,
  maxBytesInMemory: 2 * GiB,
  maxJobsPerAdd: 250_000,
  maxInputsPerAdd: 1_000_000,
  maxBytesPerAdd: 256 * MiB,
  maxConcurrency: 10_000,
  /** Once one token's requests and unread replies take this much memory, it gets no more of either. */
  maxHeldBytes: 128 * MiB,
  minLeaseMs: 200,
  maxLeaseMs: 86_400_000,
  lastTime: Date.UTC(9999, 11, 31),
} as const;

/** What one message, page or upkeep transaction holds. A single larger item travels alone. */
export const batchLimits = { items: 1000, bytes: 4 * MiB } as const;

export function formatBytes(bytes: number): string {
  const [size, unit] = bytes >= GiB ? [GiB, 'GiB'] : bytes >= MiB ? [MiB, 'MiB'] : [KiB, 'KiB'];
  return `${Math.ceil((bytes / size) * 10) / 10} ${unit}`;
}

/** How many leading items fit in one batch. Never none, unless there are none. */
export function batchLength<T>(
  items: readonly T[],
  bytesOf: (item: T) => number,
  maxBytes: number = batchLimits.bytes,
): number {
  let bytes = 0;
  const overflow = items.findIndex((item, index) => {
    bytes += bytesOf(item);
    return index >= batchLimits.items || (index > 0 && bytes > maxBytes);
  });
  return overflow === -1 ? items.length : overflow;
}

export function firstBatch<T>(items: readonly T[], bytesOf: (item: T) => number, maxBytes?: number): T[] {
  return items.slice(0, batchLength(items, bytesOf, maxBytes));
}

/** All of `items`, in order, a batch at a time. */
export function* inBatches<T>(items: readonly T[], bytesOf: (item: T) => number): Iterable<T[]> {
  for (let start = 0; start < items.length;) {
    const batch = items.slice(start, start + batchLimits.items);
    batch.length = batchLength(batch, bytesOf);
    start += batch.length;
    yield batch;
  }
}
