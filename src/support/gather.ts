/** Collects items, and hands all those of one tick to `send`. */
export function gatherTick<Item>(send: (items: Item[]) => void) {
  const items: Item[] = [];
  const flush = () => void (items.length > 0 && send(items.splice(0)));
  return {
    add: (item: Item) => void (items.push(item) === 1 && process.nextTick(flush)),
    flush,
  };
}
