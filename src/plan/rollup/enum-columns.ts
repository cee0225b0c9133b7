// A rollup stores an enum as text. Postgres refuses to drop a type that any column has, and an application's migrations
// remove a label by making a new type and dropping the old one.
import type { DataType } from '../../query/data-type.ts';
import { join, name, type Sql, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { columnsOf } from './contents.ts';
import { COLUMNS, type PartLayout, storedType } from './part.ts';

/** A query of the layout's rows, in the types in which they are stored. */
export function withEnumsAsText(contents: Sql, layout: PartLayout, context: Context): Sql {
  const columns = castColumns(layout, context, () => 'text');
  return columns ? sql`select ${columns} from (${contents}) as contents` : contents;
}

/** The stored rows as a relation, in the types of the model. */
export function withEnumsRestored(storage: Sql, layout: PartLayout, context: Context): Sql {
  const columns = castColumns(layout, context, (type) => type.sql);
  return columns ? sql`(select ${columns} from ${storage})` : storage;
}

/** The layout's columns with each enum cast, or nothing if it has no enum. */
function castColumns(layout: PartLayout, context: Context, castOf: (type: DataType) => string): Sql | undefined {
  const { fields, scan } = layout;
  const typed = [
    ...fields.map((field, index) => [COLUMNS.field(index), storedType(field, scan.base, context)] as const),
    ...scan.aggregates.map(({ type }, index) => [COLUMNS.value(index, 0), type] as const),
  ];
  const enums = new Map(typed.filter(([, type]) => type?.labels));
  if (enums.size === 0) return undefined;
  return join(
    columnsOf(layout).map((column) => {
      const type = enums.get(column);
      return type ? sql`${name(column)}::${text(castOf(type))} as ${name(column)}` : name(column);
    }),
  );
}
