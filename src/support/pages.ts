/** Reads page after page, each from the `last` row of the one before, until one has fewer than `fullLength` rows. */
export async function* pages<Row>(
  read: (last: Row | undefined) => Promise<Row[]>,
  fullLength = 1,
): AsyncIterable<Row[]> {
  for (let page = await read(undefined); page.length > 0; page = await read(page.at(-1))) {
    yield page;
    if (page.length < fullLength) return;
  }
}
