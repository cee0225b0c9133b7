import type { View } from '../../../../bind/generation.ts';
import { firstOfTime } from '../../../../plan/logical/field-questions.ts';
import { isTimeKind } from '../../../../query/data-type.ts';
import { isMeasure, type Ordering, type PrintedSql, type Query } from '../../../../query/query.ts';
import { fieldsIn, fieldsInFilter, testsIn } from '../../../../query/walk.ts';
import { unsupported } from '../../errors.ts';
import { parameterValues } from '../../parameters.ts';
import { type Block, isGrouped, mapOutputs, outputsOf } from '../block.ts';
import {
  conjuncts,
  constant,
  constantText,
  type Expr,
  form,
  hasRole,
  isForm,
  keyOf,
  nullLike,
  readsMeasure,
  replaceParts,
} from '../expr.ts';
import type { Context } from '../scope.ts';
import { isDimension } from './dimensions.ts';
import { isAlways, isNever, whereOf } from './filters.ts';
import { groupingValue } from './grouping-sets.ts';
import { checkRowCondition } from './measures.ts';
import { looksBack, withUnansweredAsNull } from './preview.ts';
import { checkWindowsNotRepeated } from './repeats.ts';
import { ViewColumns } from './view-columns.ts';
import { type WholeQuery, wholeQuery } from './whole-query.ts';

export interface OverViewQuery {
  /** What is left for Postgres to do with the query's rows. */
  readonly block: Block;
  /** Given if nothing is left, so that the query's first columns are the block's answer. */
  readonly whole?: WholeQuery;
}

type Page = Pick<Query, 'orderBy' | 'limit' | 'offset'>;

/** Splits a SELECT of a view into a query and a SELECT of that query's rows. */
export function overViewQuery(given: Block, view: View, context: Context): OverViewQuery {
  const conditions = given.where.flatMap(conjuncts);
  const onMeasures = conditions.filter((each) => readsMeasure(each) && !hasRole(each, 'aggregate', 'window', 'set'));
  const onRows = conditions.filter((each) => !onMeasures.includes(each));
  for (const condition of onRows) checkRowCondition(condition, 'WHERE');
  for (const key of given.groupBy) checkRowCondition(key, 'GROUP BY');
  const where = whereOf(onRows, context);
  if (!isGrouped(given) && (isNever(where) || constantText(given.limit) === '0')) return { block: probe(given) };

  if (!isGrouped(given)) checkWindowsNotRepeated(given, context);

  const block = withUnansweredAsNull(given, context);
  const keys = keysOf(block, onMeasures.length > 0);
  // A measure has a value only for a group, so a condition on it picks groups, as HAVING does.
  if (!keys?.length) for (const condition of onMeasures) checkRowCondition(condition, 'the WHERE of a total');
  const columns = new ViewColumns(keys, context);
  const outer = mapOutputs({ ...block, having: [...block.having, ...onMeasures] }, (output) =>
    columns.rewrite(
      replaceParts(output, (part) =>
        isForm(part, 'grouping') ? groupingValue(part, block.groupBy, block) : undefined,
      ),
    ),
  );
  for (const key of keys ?? []) columns.dimension(key);
  if (block.mayRepeatRows && columns.countsRows) throw joinMayRepeatRows();

  const selected = new Set(block.targets.map(({ expr }) => keyOf(expr)));
  const isDistinctAlready = keys !== undefined && !isGrouped(block) && keys.every((key) => selected.has(keyOf(key)));
  const distinct = block.distinct && !isDistinctAlready;
  const keepsEveryRow =
    !distinct &&
    !block.distinctOn.length &&
    !outer.having.length &&
    !outputsOf(outer).some((expr) => hasRole(expr, 'window', 'set'));
  const page = keepsEveryRow ? pageOf(block, columns, keys === undefined) : undefined;
  const listsValues = !!keys?.length && !columns.columns.some(({ expression }) => isMeasure(expression));
  const query: Query = {
    view: view.name,
    columns: columns.columns,
    ...(!keys && { records: true }),
    ...(listsValues && { fromEveryBase: true }),
    ...(!isAlways(where) && { where }),
    ...page,
    ...(context.zone && { timeZone: context.zone }),
    ...parameterValues(view, context.chosen),
  };
  checkTimeAxis(query, view);
  checkWindowFilters(query, view, context);

  const from = [`${context.output.hoistQuery(query)} ${columns.alias}`];
  const rest = { ...outer, view: undefined, from, where: outer.having, groupBy: [], having: [], distinct };
  if (!page) return { block: rest };
  const whole = wholeQuery(
    query,
    rest.targets.map(({ expr }) => expr),
    columns.alias,
  );
  return { block: { ...rest, limit: undefined, offset: undefined }, whole };
}

/** A join with a subquery is run as a filter. If a row could match twice, that is the same only for measures. */
export function joinMayRepeatRows(): Error {
  return unsupported(
    'listing or counting the rows of a view that is joined to a subquery which could match a row twice',
    'Join on all the columns that the subquery is grouped by, or write WHERE … IN (subquery).',
  );
}

/** Tools ask for no rows to learn the columns, even of fields that no query could select together. */
function probe(block: Block): Block {
  const empty = (expr: Expr): Expr =>
    replaceParts(expr, (part) => (part.kind === 'field' ? nullLike(part) : undefined));
  return { ...mapOutputs(block, empty), view: undefined, where: [constant('false', 'bool')] };
}

/** What measures that stand bare are grouped by: the largest expressions over dimensions beside them. */
export function dimensionsBeside(outputs: readonly Expr[]): Expr[] {
  return outputs.flatMap((expr) => {
    if (isDimension(expr) && !isForm(expr, 'select')) return [expr];
    return expr.kind === 'form' ? dimensionsBeside(expr.args) : [];
  });
}

/** What the query groups by, or nothing if it reads records. */
function keysOf(block: Block, filtersOnMeasure: boolean): readonly Expr[] | undefined {
  if (isGrouped(block)) return block.groupBy;
  const outputs = outputsOf(block);
  if (filtersOnMeasure || outputs.some(readsMeasure)) return dimensionsBeside(outputs);
  return block.distinct && outputs.length && outputs.every(isDimension) ? outputs : undefined;
}

function countOf(expr: Expr | undefined): number | undefined {
  if (!expr || (expr.kind === 'constant' && expr.value === null)) return undefined;
  return /^\d{1,9}$/.test(constantText(expr) ?? '') ? Number(constantText(expr)) : Number.NaN;
}

/** The block's order and page, if the query can apply them itself. A query always sorts nulls last. */
function pageOf(block: Block, columns: ViewColumns, isRecords: boolean): Page | undefined {
  const [limit, offset] = [countOf(block.limit), countOf(block.offset)];
  if (block.withTies || Number.isNaN(limit) || Number.isNaN(offset)) return undefined;
  const orderBy: Ordering[] = [];
  for (const { expr, descending, nullsFirst } of block.orderBy) {
    const answered = columns.answered(expr);
    if (!answered?.sortsAlike) return undefined;
    if (nullsFirst && !answered.neverNull) {
      if (!isRecords) return undefined;
      const { alias } = columns.dimension(form('is null', 'bool', ['(', expr, ' is null)']));
      orderBy.push({ by: { kind: 'alias', alias }, descending: true });
    }
    orderBy.push({ by: { kind: 'alias', alias: answered.alias }, descending });
  }
  return {
    ...(orderBy.length > 0 && { orderBy }),
    ...(limit !== undefined && { limit }),
    ...(offset !== undefined && { offset }),
  };
}

/** In WHERE, a condition on the time picks the periods. In FILTER or CASE it would pick the rows, and leave none. */
function checkWindowFilters({ columns }: Query, view: View, { access }: Context): void {
  for (const { expression } of columns) {
    if (expression.kind !== 'measure' || !expression.arguments || !looksBack(view.fields.get(expression.name)))
      continue;
    const time = firstOfTime(view, fieldsInFilter(expression.arguments.where), access);
    if (time === undefined) continue;
    throw unsupported(
      `a FILTER or CASE on "${time}" around the measure "${expression.name}", which looks back in time,`,
      `Put the condition in WHERE, or group by ${time} and write the CASE around sum(${expression.name}).`,
    );
  }
}

/** The planner cannot move or cut periods that a formula hides from it, so such a measure would be wrong. */
function checkTimeAxis(query: Query, view: View): void {
  const expressions = query.columns.map((each) => each.expression);
  const overTime = expressions.find((each) => each.kind === 'measure' && looksBack(view.fields.get(each.name)));
  if (overTime?.kind !== 'measure') return;
  const timeIn = (sql: PrintedSql): string[] =>
    fieldsIn({ kind: 'formula', sql }).filter((name) => isTimeKind(view.fields.get(name)?.type.kind ?? 'other'));
  const subjects = testsIn(query.where).map((each) => each.subject);
  const [time] = [...expressions, ...subjects].flatMap((each) => (each.kind === 'formula' ? timeIn(each.sql) : []));
  if (time === undefined) return;
  const hint = `Group by date_trunc('month', ${time}) or another unit, and compare ${time} itself with constants.`;
  throw unsupported(
    `this expression over "${time}" together with the measure "${overTime.name}", which looks back in time,`,
    hint,
  );
}
