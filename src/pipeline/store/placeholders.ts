// Placeholders for late-arriving parents: each key that a child refers to and its parent lacks gets a stand-in row.

import type { Generation, RowExpression, Table } from '../../bind/generation.ts';
import type { Column } from '../../db/column-types.ts';
import { run } from '../../db/send.ts';
import type { ModelTable } from '../../model/model.ts';
import { related } from '../../model/selection.ts';
import { and, fill, join, name, parameter, type Sql, sql, text } from '../../sql/tree.ts';
import { nameList, namesOf, sameKey, typeIn, unmatched } from '../../tables/columns.ts';
import { structureOf } from '../../tables/structure.ts';
import { deleteRows } from '../../tables/upsert.ts';
import { changed, relation } from '../../tables/writer.ts';
import { requireColumn } from '../load/naming.ts';
import type { RunContext } from '../run/context.ts';
import { sourceOf } from '../run/definitions.ts';
import { writeTable } from '../run/table-lock.ts';
import { tablesReadBy, testsOf } from '../run/tests/timing.ts';

/** A join to the key of a table that takes placeholders. */
export interface LateReference {
  readonly child: Table;
  readonly parent: ModelTable;
  /** For each column of the parent's key, the child's expression that is joined to it. */
  readonly values: ReadonlyMap<string, RowExpression>;
}

export function lateReferences({ model, tables }: Generation): LateReference[] {
  return [...tables.values()].flatMap((child) =>
    [...child.joins.values()].flatMap(({ parent: parentName, by, to, between, sequence }) => {
      const bound = tables.get(parentName);
      const parent = model.tables.get(bound?.aliasOf ?? parentName);
      const toKey = to.length === bound?.key.length && bound.key.every((column) => to.includes(column));
      if (!parent?.config.late_arriving || child.inheritsFrom || between || sequence || !toKey) return [];
      return { child, parent, values: new Map(to.map((column, index) => [column, by[index] ?? []])) };
    }),
  );
}

/** Adds the placeholders that a table's new rows need, in its parents and in itself. Gives their number. */
export async function addPlaceholders(context: RunContext, table: ModelTable): Promise<number> {
  const parents = [...context.model.tables.values()].filter((each) => each.config.late_arriving);
  if (!parents.length) return 0;
  const references = lateReferences(await context.models.refresh());
  let added = 0;
  for (const parent of parents) {
    const own = parent.name === table.name;
    const relevant = references.filter(
      (each) => each.parent.name === parent.name && (own || each.child.modelTable === table.name),
    );
    if (relevant.length && (own || !canLeaveToParent(context, parent)))
      added += await addToParent(context, parent, relevant, own);
  }
  return added;
}

/**
 * A parent that is being filled is locked, and may hang. It adds all its placeholders when that ends, so a child need not
 * wait for it, unless the child's run reads the parent and would not otherwise wait for that fill.
 */
function canLeaveToParent({ model, fills, selected }: RunContext, { name: parent }: ModelTable): boolean {
  if (![...fills].some(({ table }) => table === parent)) return false;
  const tested = [...selected]
    .flatMap((table) => model.tables.get(table) ?? [])
    .flatMap(testsOf)
    .flatMap((test) => tablesReadBy(model, test));
  return selected.has(parent) || !related(model, [...selected, ...tested], 'inputs').has(parent);
}

/** `removesUnneeded` is safe only when these are all the references to the parent. */
function addToParent(
  context: RunContext,
  parent: ModelTable,
  references: readonly LateReference[],
  removesUnneeded: boolean,
): Promise<number> {
  return writeTable(context, parent.name, async (writer) => {
    const structure = await structureOf(writer, parent.name);
    if (!structure?.key.length || !namesOf(structure.columns).includes('_placeholder')) return 0;
    const key = structure.columns.filter((column) => structure.key.includes(column.name));
    const selects: Sql[] = [];
    for (const reference of references) {
      const stored = reference.child.relation;
      const unbuilt = stored?.schema === writer.database.schemas.data && !(await structureOf(writer, stored.name));
      if (!unbuilt) selects.push(keysOf(context, reference, key));
    }
    if (!selects.length) return 0;
    const wanted = sql`(${join(selects, ' union ')})`;
    const unneeded = sql`_placeholder and not exists (select from ${wanted} w where ${sameKey(structure.key, 't', 'w')})`;
    if (removesUnneeded) await deleteRows(writer, { name: parent.name, key: structure.key }, unneeded);
    const values = placeholderValues(parent, structure.columns, structure.key);
    const stored = relation(writer, parent.name);
    const { count } = await run(
      writer,
      sql`insert into ${stored} (${nameList([...structure.key, ...values.keys()])})
        select ${nameList(structure.key, 'w')}, ${join([...values.values()])} from ${wanted} w
        ${unmatched('w', stored, 't', structure.key)} and ${and(structure.key.map((column) => sql`${name('w', column)} is not null`))}`,
    );
    if (count) await changed(writer, parent.name);
    return count;
  });
}

function placeholderValues(
  { config }: ModelTable,
  columns: readonly Column[],
  key: readonly string[],
): Map<string, Sql> {
  const values = new Map<string, Sql>([['_placeholder', text('true')]]);
  if (namesOf(columns).includes('_loaded_at')) values.set('_loaded_at', text('now()'));
  if (namesOf(columns).includes('_source')) values.set('_source', text('null'));
  for (const [column, value] of Object.entries(config.defaults ?? {})) {
    requireColumn('default', column, namesOf(columns));
    values.set(column, parameter(value, typeIn(columns, column)));
  }
  for (const column of key) values.delete(column);
  return values;
}

function keysOf(context: RunContext, { child, values }: LateReference, key: readonly Column[]): Sql {
  const selected = key.map(
    (column) =>
      sql`(${rowSql(context, child, values.get(column.name) ?? [])})::${text(column.type)} as ${name(column.name)}`,
  );
  return sql`select distinct ${join(selected)} from ${child.source} child`;
}

function rowSql(context: RunContext, child: Table, expression: RowExpression): Sql {
  return fill(expression, (hole) => {
    if (hole.kind === 'column') return name('child', hole.name);
    if (hole.kind === 'table') return sourceOf(context, hole.name) ?? name(hole.name);
    const own = hole.kind === 'field' && !hole.path.length ? child.dimensions.get(hole.name) : undefined;
    if (own?.definition.kind === 'column') return name('child', own.name);
    if (own?.definition.kind === 'formula') return sql`(${rowSql(context, child, own.definition.expression)})`;
    throw new Error(`${child.name} must join to a late-arriving table by its own columns.`);
  });
}
