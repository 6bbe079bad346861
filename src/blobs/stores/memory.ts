import type { Store } from './store.js';

export function memoryStore() {
  const packs = new Map<string, Buffer>();
  return {
    label: 'memory',
    near: true,
    put: async (name, parts) => void packs.set(name, Buffer.concat(parts)),
    read: async (name, start, into) => packs.get(name)?.copy(into, 0, start) ?? 0,
    size: async (name) => packs.get(name)?.length,
    delete: async (name) => void packs.delete(name),
  } satisfies Store;
}
