/** What these faults may cause. Never `INTERNAL` or `DAMAGED`, for instance. */
const expected = new Set([
  'UNAVAILABLE',
  'DATABASE_LOCKED',
  'DISK_FULL',
  'STORAGE_FAILED',
  'LEASE_LOST',
  'FENCED',
  'NO_WORKER',
  'RELEASE_FAILED',
]);

/** Every failed call, and all trouble in the background, has a code that names a fault. */
export function errors(fail) {
  const counts = {};
  function judge(event) {
    const { code, message, type, by } = event;
    counts[code] = (counts[code] ?? 0) + 1;
    if (!expected.has(code)) fail(`${by}: ${type} with ${code}: ${message}`, event);
  }
  return {
    on: { trouble: judge, failed: judge },
    end: () =>
      Object.entries(counts)
        .map(([code, count]) => `${count} ${code}`)
        .join(', '),
  };
}
