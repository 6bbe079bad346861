/** The items that pass `test`, and then the rest. */
export function partition<T>(items: readonly T[], test: (item: T) => unknown): [T[], T[]] {
  const parts: [T[], T[]] = [[], []];
  for (const item of items) parts[test(item) ? 0 : 1].push(item);
  return parts;
}

/** Like `lists.flat()`, which is many times slower. */
export function concat<T>(lists: readonly T[][]): T[] {
  return ([] as T[]).concat(...lists);
}

export function mapValues<From, To>(record: Record<string, From>, map: (value: From, name: string) => To) {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value, name)]));
}
