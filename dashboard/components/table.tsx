import type { ComponentChildren } from 'preact';

export interface Column<Row> {
  name: string;
  /** In place of the name. */
  head?: ComponentChildren;
  /** `lead` names its row, `wide` takes the room that is left, and `extra` gives way on a small screen. */
  kind?: 'lead' | 'wide' | 'number' | 'extra' | 'number extra' | 'control';
  cell(row: Row): ComponentChildren;
}

interface TableProps<Row> {
  rows: Row[];
  keyOf(row: Row): string;
  columns: (Column<Row> | false)[];
  empty?: ComponentChildren;
}

/** On a phone each row becomes a card, whose cells carry their column's name. */
export function Table<Row>({ rows, keyOf, columns, empty }: TableProps<Row>) {
  if (rows.length === 0) return <>{empty}</>;
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="scroller">
      <table>
        <thead>
          <tr>
            {shown.map(({ name, head, kind }) => (
              <th key={name} scope="col" class={kind}>
                {head ?? name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(({ name, kind, cell }) => (
                <td key={name} class={kind} data-name={name}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
