import { FALSE, join, NULL, name, parameter, type Sql, sql, text } from '../sql/tree.ts';
import { type Column, comparable, conformed, nameList, namesOf, sameKey } from './columns.ts';
import { appendVersions, byVersion, placeVersions, versionTime } from './history.ts';
import { shapeOf } from './shape.ts';
import { changed, relation, run, type Target, type TextRow, type Writer } from './writer.ts';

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
  /** Columns to report for each row written or removed. */
  readonly returning?: readonly string[];
}

export interface Applied {
  /** Rows written and rows removed. */
  readonly count: number;
  readonly returned: readonly TextRow[];
}

export async function columnsOf(writer: Writer, table: string): Promise<readonly Column[]> {
  const shape = await shapeOf(writer, table);
  if (!shape) throw new Error(`The table ${table} has not been built.`);
  return shape.columns;
}

export function comparedOf(columns: readonly Column[], { columns: given, uncompared = [] }: Incoming): Column[] {
  return columns.filter((column) => given.includes(column.name) && !uncompared.includes(column.name));
}

/** Adds, updates and removes rows by key, and keeps their history. Without a key, it adds them. */
export async function upsertRows(writer: Writer, target: Target, changes: Changes): Promise<Applied> {
  const columns = await columnsOf(writer, target.name);
  const at = (target.history && (changes.datedBy ?? target.history.datedBy)) ?? NULL;
  const incoming = sql`(select ${conformed(columns, changes.columns)}, (${changes.deleted ?? FALSE}) is true as _deleted,
    (${changes.order ?? text('0')})::bigint as _order, (${at})::timestamptz as _at from ${changes.rows} r)`;
  if (target.history) await keepHistory(writer, target, changes, incoming, columns);
  const latest = changes.order || target.version?.length;
  const winners = latest && target.key.length ? winnersOf(writer, target, changes, incoming, columns) : incoming;
  const result = await run(writer, writing(writer, target, changes, winners, columns));
  const count = changes.returning ? result.length : Number(result[0]?.[0]);
  if (count) await changed(writer, target.name);
  return { count, returned: changes.returning ? result : [] };
}

/** Removes the rows for which a condition holds, whatever their version. In the condition, the table is `t`. */
export async function deleteRows(writer: Writer, target: Target, condition: Sql): Promise<number> {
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

/** Lets rows with any version take the table's removed keys again, as a rebuild must. */
export async function forgetDeletes(writer: Writer, table: string): Promise<void> {
  await run(writer, sql`delete from ${deletedRows(writer)} where "table" = ${parameter(table)}`);
}

const deletedRows = ({ database }: Writer): Sql => name(database.schemas.state, 'deleted_rows');
const keyText = (key: readonly string[]): Sql => sql`row(${nameList(key)})::text`;

/** The incoming rows and, if versions decide, the stored and removed rows that they contend with. */
function contenders(writer: Writer, target: Target, changes: Changes, incoming: Sql, columns: readonly Column[]): Sql {
  if (!target.version?.length) return sql`(select *, true as _new from ${incoming} i)`;
  const table = relation(writer, target.name);
  const list = nameList(namesOf(columns));
  const key = nameList(target.key);
  const removed = sql`union all
    select ${list}, true, null, null, false from (
      select (jsonb_populate_record(null::${table}, d."row")).* from ${deletedRows(writer)} d
      where d."table" = ${parameter(target.name)} and d."key" in (select ${keyText(target.key)} from arrived)) removed`;
  return sql`(with arrived as ${incoming}
    select *, true as _new from arrived
    union all
    select ${list}, false, null, null, false from ${table} where (${key}) in (select ${key} from arrived)
    ${changes.deleted ? removed : text('')})`;
}

function winnersOf(writer: Writer, target: Target, changes: Changes, incoming: Sql, columns: readonly Column[]): Sql {
  const key = nameList(target.key);
  const ranking = join([key, ...byVersion(target, 'desc'), sql`_new desc, _order desc`]);
  return sql`(select * from (
    select distinct on (${key}) * from ${contenders(writer, target, changes, incoming, columns)} c order by ${ranking}
  ) best where _new)`;
}

async function keepHistory(
  writer: Writer,
  target: Target,
  changes: Changes,
  incoming: Sql,
  columns: readonly Column[],
): Promise<void> {
  const compared = changes.columns;
  const time = await versionTime(writer, target);
  if (time) {
    const dated = sql`(select ${nameList(namesOf(columns))}, _deleted, _order, ${time} as _at from ${incoming} i)`;
    await placeVersions(writer, target, { rows: dated, columns, compared });
    const rows = winnersOf(writer, target, changes, incoming, columns);
    return appendVersions(writer, target, { rows, columns, compared });
  }
  const rows = target.version?.length ? advancing(writer, target, changes, incoming, columns) : incoming;
  return appendVersions(writer, target, { rows, columns, compared });
}

/** The rows that would each have won their key had they come one at a time. */
function advancing(writer: Writer, target: Target, changes: Changes, incoming: Sql, columns: readonly Column[]): Sql {
  const key = nameList(target.key);
  return sql`(select * from (
    select *, max(_rank) over (partition by ${key} order by _new, _order) as _best from (
      select *, dense_rank() over (partition by ${key} order by ${join(byVersion(target, 'asc'))}) as _rank
      from ${contenders(writer, target, changes, incoming, columns)} c) ranked
  ) running where _new and _rank = _best)`;
}

function writing(writer: Writer, target: Target, changes: Changes, winners: Sql, columns: readonly Column[]): Sql {
  const table = relation(writer, target.name);
  const list = nameList(namesOf(columns));
  const reported = changes.returning ? nameList(changes.returning, 't') : text('1');
  const compared = comparedOf(columns, changes);
  const onConflict = sql`on conflict (${nameList(target.key)}) do update set (${list}) = row(${nameList(namesOf(columns), 'excluded')})
    where row(${comparable(compared, 't')}) is distinct from row(${comparable(compared, 'excluded')})`;
  const steps = [
    sql`winners as ${winners}`,
    sql`written as (insert into ${table} as t (${list}) select ${list} from winners where not _deleted
      ${target.key.length ? onConflict : text('')} returning ${reported})`,
  ];
  const removes = changes.deleted && target.key.length;
  if (removes) {
    steps.push(sql`removed as (delete from ${table} t using winners w
      where w._deleted and ${sameKey(target.key, 't', 'w')} returning ${reported})`);
  }
  if (removes && target.version?.length) {
    steps.push(sql`remembered as (insert into ${deletedRows(writer)} ("table", "key", "row")
      select ${parameter(target.name)}, ${keyText(target.key)}, jsonb_strip_nulls(to_jsonb(w.*)) from winners w where _deleted
      on conflict ("table", "key") do update set "row" = excluded."row")`);
  }
  const all = text(removes ? '(table written union all table removed)' : 'written');
  return sql`with ${join(steps)} select ${text(changes.returning ? '*' : 'count(*)')} from ${all} touched`;
}
