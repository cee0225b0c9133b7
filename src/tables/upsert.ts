import type { Column } from '../db/column-types.ts';
import { firstValue, run } from '../db/send.ts';
import { FALSE, join, NULL, name, type Sql, sql, text } from '../sql/tree.ts';
import { conformed, nameList, namesOf, sameKey } from './columns.ts';
import { appendVersions } from './history.ts';
import { structureOf } from './structure.ts';
import { changed, relation, type TargetTable, type Writer } from './writer.ts';

/** Rows on their way into a table. */
export interface Incoming {
  /** What follows FROM: a relation's name, a query in brackets, or `rowsOf`. */
  readonly rows: Sql;
  /** The table's columns that it has. In a row that is written, the others become null. */
  readonly columns: readonly string[];
  /** Columns whose change alone is no reason to write a row. */
  readonly uncompared?: readonly string[];
}

/** The expressions are over `rows`, which may have more columns than the table. */
export interface Changes extends Incoming {
  /** The order of arrival. Needed if a key can come more than once. */
  readonly order?: Sql;
  /** Where it holds, the key is removed. */
  readonly deleted?: Sql;
  /** In place of the target's own `datedBy`. */
  readonly datedBy?: Sql;
  /** All the table's columns, if the caller knows them, which saves reading the catalog. */
  readonly stored?: readonly Column[];
}

export async function columnsOf(writer: Writer, table: string): Promise<readonly Column[]> {
  const structure = await structureOf(writer, table);
  if (!structure) throw new Error(`The table ${table} has not been built.`);
  return structure.columns;
}

export function comparedOf(columns: readonly Column[], { columns: given, uncompared = [] }: Incoming): Column[] {
  return columns.filter((column) => given.includes(column.name) && !uncompared.includes(column.name));
}

/** Adds, updates and removes rows by key, and keeps their history. Without a key, it adds them. Gives their number. */
export async function upsertRows(writer: Writer, target: TargetTable, changes: Changes): Promise<number> {
  const columns = changes.stored ?? (await columnsOf(writer, target.name));
  const at = (target.history && (changes.datedBy ?? target.history.datedBy)) ?? NULL;
  const rows = sql`(select ${conformed(columns, changes.columns)}, (${changes.deleted ?? FALSE}) is true as _deleted,
    (${changes.order ?? text('0')})::bigint as _order, (${at})::timestamptz as _at from ${changes.rows} r)`;
  if (target.history) await appendVersions(writer, target, { rows, columns, compared: changes.columns });
  const key = nameList(target.key);
  const last = sql`(select distinct on (${key}) * from ${rows} r order by ${key}, _order desc)`;
  const winners = changes.order && target.key.length ? last : rows;
  const count = Number(await firstValue(writer, upsertStatement(writer, target, changes, winners, columns)));
  if (count) await changed(writer, target.name);
  return count;
}

/** Removes the rows for which a condition holds. In the condition, the table is `t`. */
export async function deleteRows(writer: Writer, target: TargetTable, condition: Sql): Promise<number> {
  const table = relation(writer, target.name);
  if (target.history) {
    const columns = await columnsOf(writer, target.name);
    const rows = sql`(select t.*, true as _deleted, 0 as _order, null::timestamptz as _at from ${table} t where ${condition})`;
    await appendVersions(writer, target, { rows, columns, compared: [] });
  }
  const { count } = await run(writer, sql`delete from ${table} t where ${condition}`);
  if (count) await changed(writer, target.name);
  return count;
}

function upsertStatement(
  writer: Writer,
  target: TargetTable,
  changes: Changes,
  winners: Sql,
  columns: readonly Column[],
): Sql {
  const table = relation(writer, target.name);
  const list = nameList(namesOf(columns));
  const compared = namesOf(comparedOf(columns, changes));
  // Postgres would copy the whole of a `row(…)` for each column that it is assigned to.
  const assignments = columns.map((column) => sql`${name(column.name)} = ${name('excluded', column.name)}`);
  // Rows are compared by their bytes, since Citus refuses the casts that some types would need.
  const onConflict = sql`on conflict (${nameList(target.key)})
    do update set ${join(assignments)}
    where record_image_ne(row(${nameList(compared, 't')}), row(${nameList(compared, 'excluded')}))`;
  const written = sql`with winners as ${winners}, written as (
    insert into ${table} as t (${list}) select ${list} from winners where not _deleted
    ${target.key.length ? onConflict : text('')} returning 1)`;
  if (!changes.deleted || !target.key.length) return sql`${written} select count(*) from written`;
  return sql`${written}, removed as (
    delete from ${table} t using winners w where w._deleted and ${sameKey(target.key, 't', 'w')} returning 1)
    select (select count(*) from written) + (select count(*) from removed)`;
}
