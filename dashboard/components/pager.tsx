import { useState } from 'preact/hooks';

export interface Paging<Cursor> {
  cursor: Cursor;
  earlier: Cursor[];
  go(cursors: Cursor[]): void;
}

/** Remembers where each page began, since a cursor leads only forward. */
export function usePaging<Cursor>(first: Cursor): Paging<Cursor> {
  const [earlier, go] = useState<Cursor[]>([]);
  return { cursor: earlier.at(-1) ?? first, earlier, go };
}

export function Pager<Cursor>({ paging: { earlier, go }, next }: { paging: Paging<Cursor>; next: Cursor | undefined }) {
  if (earlier.length === 0 && next === undefined) return null;
  return (
    <div class="pager">
      <span>Page {earlier.length + 1}</span>
      <button type="button" disabled={earlier.length === 0} onClick={() => go(earlier.slice(0, -1))}>
        Previous
      </button>
      <button type="button" disabled={next === undefined} onClick={() => go([...earlier, next as Cursor])}>
        Next
      </button>
    </div>
  );
}

const pageLength = 50;

/** One page of a list that is all at hand, and its pager. */
export function usePageOf<Row>(rows: Row[]) {
  const paging = usePaging(0);
  const end = paging.cursor + pageLength;
  return [
    rows.slice(paging.cursor, end),
    <Pager key="pager" paging={paging} next={end < rows.length ? end : undefined} />,
  ] as const;
}
