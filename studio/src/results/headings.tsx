import { ArrowDown, ArrowUp } from 'lucide-react';
import type { ReactNode } from 'react';
import { isNumber } from '../api/catalog.ts';
import type { Sort } from '../explore/query/exploration.ts';
import type { SheetColumn } from './sheet.ts';

export interface Sorting {
  sort?: Sort;
  canSort?: (column: SheetColumn) => boolean;
  onSort?: (column: SheetColumn) => void;
}

export function classOf({ type, under }: SheetColumn): string {
  return `${isNumber(type) ? 'numeric' : 'text'}${under && !under.pin ? ' row-total' : ''}`;
}

export const isSortedBy = ({ name, under }: SheetColumn, sort: Sort | undefined): boolean =>
  sort?.column === name && (!under || under.pin?.value === sort.under);

/** Differs between a pivot table's columns of one measure. */
export const keyOf = ({ name, under }: SheetColumn): string => JSON.stringify([name, under?.pin?.value, !under?.pin]);

/** With one measure, the values across are headings enough. */
export const hasTwoHeadings = (columns: readonly SheetColumn[]): boolean =>
  new Set(columns.flatMap(({ name, under }) => (under ? name : []))).size > 1;

function Heading({
  column,
  label,
  sort,
  canSort,
  onSort,
}: { column: SheetColumn; label: string } & Sorting): ReactNode {
  const isSortable = canSort?.(column);
  const isSorted = isSortable && isSortedBy(column, sort);
  const [Arrow, direction] = sort?.descending
    ? ([ArrowDown, 'descending'] as const)
    : ([ArrowUp, 'ascending'] as const);
  return (
    <th scope="col" className={classOf(column)} aria-sort={isSorted ? direction : undefined} title={label}>
      {isSortable ? (
        <button type="button" onClick={() => onSort?.(column)}>
          <span className="clip">{label}</span>
          {isSorted && <Arrow aria-hidden />}
        </button>
      ) : (
        label
      )}
    </th>
  );
}

export function Headings({ columns, ...sorting }: { columns: readonly SheetColumn[] } & Sorting): ReactNode {
  const hasTwo = hasTwoHeadings(columns);
  const groups = hasTwo ? [...Map.groupBy(columns, ({ under }) => under)] : [];
  return (
    <thead>
      {hasTwo && (
        <tr className="across" aria-rowindex={1}>
          {groups.map(([under, group]) => (
            <th key={group.map(keyOf).join()} scope="colgroup" colSpan={group.length} title={under?.label}>
              <span>{under?.label}</span>
            </th>
          ))}
        </tr>
      )}
      <tr aria-rowindex={hasTwo ? 2 : 1}>
        {columns.map((column) => (
          <Heading
            key={keyOf(column)}
            column={column}
            label={(!hasTwo && column.under?.label) || column.label}
            {...sorting}
          />
        ))}
      </tr>
    </thead>
  );
}
