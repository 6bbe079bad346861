import { isDeepStrictEqual } from 'node:util';

/**
 * A read never gives a value that was refused, or that an acknowledged write had replaced before the read began.
 * The same holds for what each node has in the end, and they all have the same.
 */
export function state(fail) {
  const [writes, stocks, floors] = [new Map(), [], new WeakMap()];
  /** For each key, the line at which the latest of its acknowledged writes began. */
  const latest = new Map();
  let reads = 0;

  function judge(key, value, floor, event) {
    const write = writes.get(value);
    if (value === undefined) {
      if (floor) fail(`${key} has no value, after a write was acknowledged`, event);
    } else if (write?.key !== key) fail(`${key} has ${value}, which nobody wrote to it`, event);
    else if (write.refused) fail(`${key} has ${value}, which was refused`, event);
    // A write that failed or was cut off has no end, and may take effect at any time.
    else if (write.endLine < floor) fail(`${key} has ${value}, which an acknowledged write had replaced`, event);
  }

  return {
    on: {
      put: ({ key, value }) => writes.set(value, { key }),
      'put ok'({ call, line }) {
        writes.get(call.value).endLine = line;
        latest.set(call.key, Math.max(call.line, latest.get(call.key) ?? 0));
      },
      'put failed'({ call, code }) {
        writes.get(call.value).refused = code === 'FENCED';
      },
      get: (call) => floors.set(call, latest.get(call.key)),
      'get ok'(event) {
        reads++;
        judge(event.call.key, event.value, floors.get(event.call), event);
      },
      stock(event) {
        for (const key of new Set([...latest.keys(), ...Object.keys(event.entries)]))
          judge(key, event.entries[key], latest.get(key), event);
        const other = stocks.find(({ entries }) => !isDeepStrictEqual(entries, event.entries));
        if (other) fail(`${event.by} and ${other.by} end with different state`, event);
        stocks.push(event);
      },
    },
    end() {
      if (reads === 0) fail('No key was read, so nothing was checked');
      return `${writes.size} writes, ${reads} reads, and the end state of ${stocks.length} nodes`;
    },
  };
}
