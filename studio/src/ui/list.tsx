import type { ReactNode } from 'react';

export interface ListColumn<Item> {
  readonly title: string;
  readonly cell: (item: Item) => ReactNode;
  readonly numeric?: boolean;
}

interface ListProps<Item> {
  label: string;
  items: readonly Item[];
  keyOf: (item: Item) => string;
  columns: readonly ListColumn<Item>[];
}

/** A short table, all of whose rows are rendered. Query results use the grid instead. */
export function List<Item>({ label, items, keyOf, columns }: ListProps<Item>): ReactNode {
  const classOf = (column: ListColumn<Item>): string | undefined => (column.numeric ? 'numeric' : undefined);
  return (
    <table className="list stacking" aria-label={label}>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column.title} scope="col" className={classOf(column)}>
              {column.title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {items.map((item) => (
          <tr key={keyOf(item)}>
            {columns.map((column) => (
              <td key={column.title} className={classOf(column)} data-title={column.title}>
                {column.cell(item)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
