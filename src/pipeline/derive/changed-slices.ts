// Which slices of a stored `sql` table the logged changes to its inputs can have touched (see slice-sources.ts). Whenever
// that cannot be known for certain, there is no answer, and the table is computed in another way.
import type { Column } from '../../db/column-types.ts';
import { run, sqlState } from '../../db/send.ts';
import { changedRowsSql, readChanges } from '../../freshness/changed-rows.ts';
import { createReadsFinder, type ReadRelation } from '../../freshness/reads.ts';
import type { Stamp } from '../../freshness/stamp.ts';
import { and, FALSE, join, name, or, parameter, type Sql, sql, text } from '../../sql/tree.ts';
import { type TableStructure, typeIn } from '../../tables/columns.ts';
import { savepoint, type Writer } from '../../tables/writer.ts';
import type { Derivation } from './derivation.ts';
import { type SliceSource, sliceSources } from './slice-sources.ts';

export interface ChangedSlices {
  /** The query's rows in them. */
  readonly rows: Sql;
  /** Whether a stored row, named `t`, is in them. */
  readonly holdsStored: Sql;
}

/** A column of the result: `name` is the query's name for it, and `stored` the table's. */
interface ResultColumn extends Column {
  readonly stored: string;
}

interface Slices {
  readonly column: ResultColumn;
  readonly values: readonly (string | null)[];
}

/** With more changed rows than this in an input, computing the whole table is taken to cost little more. */
const MAX_CHANGED_ROWS = 100_000;
/** Each column that is tried takes one plan. */
const MAX_COLUMNS_TRIED = 20;
const SLICING_TYPES = /^(smallint|integer|bigint|numeric|uuid|text|character varying|boolean|date|timestamp)/;

/** `stored` is the stamp of the stored rows, in the present lineage. Call it after the new stamp has been taken. */
export async function changedSlices(
  writer: Writer,
  derivation: Derivation,
  structure: TableStructure,
  stored: Stamp,
): Promise<ChangedSlices | undefined> {
  const { tx, database } = writer;
  if (!derivation.columns.every(({ name }) => typeIn(structure.columns, name))) return undefined;
  const reads = await createReadsFinder(database, tx).find([derivation.query]);
  const areLogged = reads.relations.every(({ detection }) => detection === 'log' || detection === 'definition');
  if (!areLogged || reads.volatile || reads.readsInFunctions || database.citus) return undefined;
  // A restart outdates what is kept in memory. These rows and their stamp have survived it together.
  const since = { ...stored, lineage: reads.cluster.startedAt };
  const { outdated, changed } = await readChanges(tx, database, reads, since);
  if (outdated) return undefined;

  const find = slicesFinder(writer, derivation, structure, since);
  const byInput: Slices[][] = [];
  for (const input of reads.relations) {
    const { rowCount, columns } = changed.get(input.key) ?? {};
    if (rowCount === undefined || !columns) continue;
    const slices = columns.length > 0 && rowCount <= MAX_CHANGED_ROWS ? await find(input, columns) : [];
    if (slices.length === 0) return undefined;
    byInput.push(slices);
  }
  // A build does not read in one snapshot, so the log may have been pruned or erased while its values were being read.
  const after = await readChanges(tx, database, reads, since);
  const isIntact = [...changed].every(
    ([key, { columns }]) => after.changed.get(key)?.columns.length === columns.length,
  );
  return isIntact ? asSql(byInput, derivation.query) : undefined;
}

/** For an input, the changed values of each part of the key that slices it, or else those of one other column. */
function slicesFinder(
  writer: Writer,
  { query, columns, namings }: Derivation,
  { key, columns: stored }: TableStructure,
  since: Stamp,
): (input: ReadRelation, logged: readonly string[]) => Promise<Slices[]> {
  const usable = namings.flatMap(({ original, name: column }) => {
    const type = typeIn(columns, column) ?? '';
    const isUsable = SLICING_TYPES.test(type) && !type.endsWith(']') && typeIn(stored, column) === type;
    return isUsable ? [{ name: original, stored: column, type }] : [];
  });
  const isKey = (column: ResultColumn): boolean => key.includes(column.stored);
  const tried = usable.toSorted((a, b) => Number(isKey(b)) - Number(isKey(a))).slice(0, MAX_COLUMNS_TRIED);
  const sourcesOf = sliceSources(writer, query);
  return async (input, logged) => {
    const rows = changedRowsSql(writer.database.schemas.state, input.key, await typesOf(writer, input, logged), since);
    const found: Slices[] = [];
    for (const column of tried) {
      if (found.length > 0 && !isKey(column)) break;
      const sources = await sourcesOf(column, input.facts);
      const values = sources && (await valuesOf(writer, rows, sources, column.type));
      if (values) found.push({ column, values });
    }
    return found;
  };
}

/** With their collations. A column in which different texts can be equal is left out. */
async function typesOf(
  writer: Writer,
  { facts }: ReadRelation,
  columns: readonly string[],
): Promise<Map<string, string>> {
  const rows = await writer.tx<{ name: string; type: string }[]>`
    select attname::text as name, concat(format_type(atttypid, atttypmod), ' collate ' || c.oid::regcollation) as type
    from pg_catalog.pg_attribute left join pg_catalog.pg_collation c on c.oid = attcollation
    where attrelid = ${facts.oid} and attname = any (${columns}::text[]::name[]) and collisdeterministic is not false`;
  return new Map(rows.map((row) => [row.name, row.type]));
}

/** Nothing if a source reads a column that is not logged, or fails for a row that the query would have left out. */
async function valuesOf(
  writer: Writer,
  rows: Sql,
  sources: readonly SliceSource[],
  type: string,
): Promise<Slices['values'] | undefined> {
  const selects = sources.map(
    ({ alias, expression }) =>
      sql`select distinct ${text(`(${expression})::${type}`)} from (${rows}) as ${name(alias)}`,
  );
  const statement = sql`select to_json(value) #>> '{}' from (${join(selects, ' union ')}) as slices (value)`;
  try {
    return (await savepoint(writer, (inner) => run(inner, statement))).map(([value]) => value ?? null);
  } catch (error) {
    if (/^(22|42)/.test(sqlState(error) ?? '')) return undefined;
    throw error;
  }
}

function asSql(byInput: readonly (readonly Slices[])[], query: string): ChangedSlices {
  const conditions = (columnOf: (column: ResultColumn) => Sql): Sql[] =>
    byInput.map((slices) => and(slices.map((each) => holds(each, columnOf(each.column)))));
  const computed = conditions((column) => name('q', column.name));
  // Each input's slices are asked for apart, as Postgres could use no index for an `or` across the tables of a join.
  const selects = (computed.length > 0 ? computed : [FALSE]).map((condition, index) => {
    const notYetGiven = computed.slice(0, index).map((earlier) => sql`(${earlier}) is not true`);
    return sql`select * from (${text(query)}) q where ${and([condition, ...notYetGiven])}`;
  });
  return { rows: join(selects, '\nunion all\n'), holdsStored: or(conditions((column) => name('t', column.stored))) };
}

function holds({ column, values }: Slices, value: Sql): Sql {
  const known = values.filter((each) => each !== null);
  // Postgres carries an equality across joins, and a list only into the table that the column comes from.
  const isKnown =
    known.length === 1
      ? sql`${value} = ${parameter(known[0] ?? null, column.type)}`
      : sql`${value} = any (${parameter(known, `${column.type}[]`)})`;
  return known.length < values.length ? or([isKnown, sql`${value} is null`]) : isKnown;
}
