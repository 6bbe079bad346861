export const callers = 32;

/** Gives what `work` makes of each item, with `width` callers at once. */
export async function inParallel(items, work, width = callers) {
  const results = [];
  const unclaimed = items.entries();
  const caller = async () => {
    for (const [index, item] of unclaimed) results[index] = await work(item, index);
  };
  await Promise.all(Array.from({ length: width }, caller));
  return results;
}

/** Reads `items` to their end, or until it has `wanted`. */
export async function count(items, wanted = Infinity) {
  let seen = 0;
  for await (const _ of items) if (++seen === wanted) break;
  return seen;
}
