import type { Join, Table } from '../../bind/generation.ts';
import { certain } from '../../query/collections.ts';
import type { Dimension } from '../../query/query.ts';
import { fieldsIn, fieldsInFilter } from '../../query/walk.ts';
import { and, holes, name, select, sql, text } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { addsUp, keepsMost, type Scan } from '../logical/scan.ts';
import { onlyField, samePath, stepsOfFilter } from '../logical/steps.ts';
import { column, storedColumn } from '../rows/joins.ts';
import { unruled } from '../rows/rows.ts';
import { ViewRows } from '../rows/view-rows.ts';
import { aggregateParts, callsOverParts } from './aggregate.ts';
import { scanRaw } from './scan.ts';
import type { Stream } from './stream.ts';

/** With fewer base rows for each combination of parents, grouping twice was measured to cost more than it saves. */
const LEAST_ROWS_PER_GROUP = 100;

/**
 * Adds the base up by its join columns before joining, where parents decide all else. That pays if the parents are
 * few, or if each is a group of its own that `having` may drop.
 */
export function scanWithEarlyTotals(what: Scan, context: Context): Stream | undefined {
  const base = context.table(what.base);
  // A filter that picks a few parents is better used first, to find their rows by index.
  const late = what.filters.filter((filter) => keepsMost(filter) && joinsTo(fieldsInFilter(filter), base, context));
  const joins = joinsTo([...what.dimensions.flatMap(fieldsIn), ...late.flatMap(fieldsInFilter)], base, context);
  const keys = joins?.flatMap(({ by }) => by.map((each) => storedColumn(each, base)));
  if (!joins || !keys?.every((key) => key !== undefined)) return undefined;
  const groupKey = what.hasHaving && late.length === 0 ? parentKeyAmongGroups(what, joins, context) : undefined;
  if (!groupKey && !pays(base, joins, context)) return undefined;
  const filters = what.filters.filter((filter) => !late.includes(filter));
  const early: Scan = { ...what, dimensions: [], filters, steps: [], once: undefined };
  // A filter on a child must see the very child that a dimension shows, so it cannot be applied apart.
  const readsChildren = filters.some((filter) => stepsOfFilter(what.base, filter, context).length > 0);
  if (!addsUp(early) || context.grant.anyOf.length > 1 || readsChildren) return undefined;

  const inner = new ViewRows(what.base, [], undefined, context);
  const own = scanRaw(early, context, inner);
  // A filter, rule or measure that reads a parent needs the join first.
  if (inner.rows.joins.base.list.clauses.length > 0) return undefined;
  const provenKey = [...new Set(keys)];
  const groups = provenKey.map((key) => column(inner.rows.joins.base, key));
  const { from, where, values } = aggregateParts({ ...own, groups }, context);
  const columns = [...groups, ...values.map((value, index) => sql`${value} as ${text(`_part${index}`)}`)];
  const source = sql`(${select({ columns, from, where, groupBy: groups })})`;

  const totals = { ...unruled(base), joins: base.joins, source, provenKey, versions: undefined };
  const outer = new ViewRows(what.base, what.steps, undefined, context, totals);
  const node = outer.rows.joins.base;
  const calls = callsOverParts(
    own.calls,
    values.map((_, index) => name(node.alias, `_part${index}`)),
  );
  // A key that is masked or hidden is not a bare column, and may put several parents in one group.
  const isKeyShown = groupKey?.dimensions.every((each) => outer.dimension(each).kind === 'name');
  const wholeGroups = groupKey &&
    isKeyShown && {
      // Rows whose parent is missing share the null group, so they alone must wait for the real `having`. Under a
      // foreign key the test needs no join, and Postgres drops the other totals as it adds them up.
      when: joins[0]?.hasForeignKey
        ? and(provenKey.map((key) => sql`${column(node, key)} is not null`))
        : outer.rows.at([groupKey.parent]).present,
      values: calls.map(({ split, inputs }) => certain(split, 'a split').finish(inputs)),
    };
  return {
    groups: what.dimensions.map((dimension) => outer.dimension(dimension)),
    calls,
    identity: what.once && outer.rows.joins.identity(node),
    wholeGroups: wholeGroups || undefined,
    ...outer.relation(late),
  };
}

/** The dimensions that are the key of the only parent, if each row of the totals leads to another such parent. */
function parentKeyAmongGroups(
  what: Scan,
  [join, other]: readonly Join[],
  context: Context,
): { parent: string; dimensions: Dimension[] } | undefined {
  if (!join || other || what.steps.length > 0) return undefined;
  const [base, parent] = [context.table(what.base), context.table(join.parent)];
  const dimensions = join.to.map((key, index) => {
    const own = base.columns.get(storedColumn(join.by[index] ?? [], base) ?? '');
    const theirs = parent.columns.get(key);
    // Values that differ in the base must not match one parent, as `a` and `A` could.
    if (own?.oid !== theirs?.oid || own?.looseCollation || theirs?.looseCollation) return undefined;
    return what.dimensions.find((each) => {
      const field = each.kind === 'field' ? onlyField(context.expressionOf(each.name, what.base)) : undefined;
      const isKey = field?.name === key && samePath(field.path, [join.parent]);
      return isKey && parent.dimensions.get(key)?.definition.kind === 'column';
    });
  });
  return dimensions.every((each) => each !== undefined) ? { parent: join.parent, dimensions } : undefined;
}

/** The base's joins that the fields go through, or nothing if one of them reads the base itself. */
function joinsTo(fields: readonly string[], base: Table, context: Context): Join[] | undefined {
  const references = fields.flatMap((field) => holes(context.expressionOf(field, base.name)));
  const joins = references.map((each) => (each.kind === 'field' ? base.joins.get(each.path[0] ?? '') : undefined));
  const arePlain = joins.every((join): join is Join => !!join && !join.asOf && !join.between && !join.sequence);
  return arePlain && joins.length > 0 ? [...new Set(joins)] : undefined;
}

function pays(base: Table, joins: readonly Join[], context: Context): boolean {
  const sizes = joins.map(({ parent }) => context.table(parent).estimatedRows || Number.POSITIVE_INFINITY);
  return sizes.reduce((product, size) => product * size, LEAST_ROWS_PER_GROUP) <= (base.estimatedRows ?? 0);
}
