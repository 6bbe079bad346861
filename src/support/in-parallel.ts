/** Does `work` for each item, `width` at a time. After a failure it starts no more, and throws once the rest have ended. */
export async function inParallel<Item>(
  items: AsyncIterable<Item>,
  width: number,
  work: (item: Item) => Promise<void>,
): Promise<void> {
  const iterator = items[Symbol.asyncIterator]();
  // Leaving one of the loops ends the iterator for all.
  const lane = async () => {
    for await (const item of { [Symbol.asyncIterator]: () => iterator }) await work(item);
  };
  const outcomes = await Promise.allSettled(Array.from({ length: width }, lane));
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}
