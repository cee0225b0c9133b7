import type { BaseDimension, Path, RowExpression, Table } from '../../bind/generation.ts';
import { certain, groupBy } from '../../query/collections.ts';
import { badQuery } from '../../query/errors.ts';
import type { Dimension, Where } from '../../query/query.ts';
import { fieldsInFilter, leavesOf, subjectsOutsideNone, testsIn } from '../../query/walk.ts';
import { and, holes, or, type Sql, select, sql, TRUE, withForm } from '../../sql/tree.ts';
import { storedTime } from '../calendars/stored-times.ts';
import { fieldFilterSql, not } from '../conditions.ts';
import type { Context } from '../context.ts';
import { dimensionSql, type FieldReader } from '../dimensions.ts';
import { keepsMost, readsOneRow } from '../logical/scan.ts';
import { likelyRowCount } from '../logical/selectivity.ts';
import {
  firstSteps,
  pathKey,
  samePath,
  startsWith,
  stepsOfDimension,
  stepsOfExpression,
  stepsOfFilter,
} from '../logical/steps.ts';
import { onlyCompares, onlyComparesColumns } from './comparisons.ts';
import { lookUpParents } from './few-rows.ts';
import { isReachedByJoins, type Node, nodesFrom, pathOf } from './joins.ts';
import { testsOnlyForRow } from './presence.ts';
import { Rows } from './rows.ts';
import type { Selection } from './selected-owners.ts';
import { lookUpNearest } from './sequences.ts';
import { onlyIf } from './values.ts';

export type Locate = (path: Path) => Node;

/** The parts of an EXISTS over a `has_many` child. `conditions` are those of `Joins.child`. */
export interface ListTest {
  readonly node: Node;
  readonly conditions: readonly Sql[];
  readonly filters: readonly Where[];
  readonly locate: Locate;
}

/** A base's rows, read through the view's fields. */
export class ViewRows {
  readonly rows: Rows;
  /** By the SQL that has been written for each. */
  readonly listTests = new Map<Sql, ListTest>();
  readonly #base: string;
  readonly #filter: RowExpression | undefined;
  readonly #steps: readonly Path[];
  readonly #context: Context;

  /**
   * `steps` are the `has_many` steps that may be joined, and `home` is as for Rows. `totals` stands in for the base:
   * rows that have already passed its rules and the view's filter.
   */
  constructor(base: string, steps: readonly Path[], home: Path | undefined, context: Context, totals?: Table) {
    this.rows = new Rows(totals ?? context.table(base), context, home && (home.at(-1) ?? base));
    this.#filter = totals ? undefined : context.view.filters.get(base);
    this.#base = base;
    this.#steps = steps;
    this.#context = context;
  }

  /**
   * Joins the tables that the filters read before any other. Postgres looks for the best order only among the first
   * eight tables of a FROM clause (`join_collapse_limit`), and would apply a filter on the ninth last of all.
   */
  joinFilteredFirst(filters: readonly Where[]): this {
    const own = filters.filter((filter) => readsOneRow(this.#base, filter, this.#context));
    const read = own.flatMap(fieldsInFilter).map((field) => this.#entry(field).expression);
    // Stored columns come first, as they may select the rows for which a measure dimension is computed.
    const stored = read.filter((each) => onlyComparesColumns(this.#base, each, this.#context));
    for (const expression of [...stored, ...read]) this.#seen(expression, this.#locate);
    return this;
  }

  dimension(dimension: Dimension, locate: Locate = this.#locate): Sql {
    return dimensionSql(dimension, this.#reader(locate), this.#context);
  }

  sortValue(field: string): Sql {
    const { sortBy, expression } = this.#entry(field);
    return this.#seen(sortBy?.expression ?? expression, this.#locate);
  }

  /** For a filter that is tested only on rows which have already passed the rules. */
  condition(filter: Where, locate: Locate = this.#locate): Sql {
    return fieldFilterSql(filter, this.#reader(locate), this.#context, (inner) => this.#none(inner, locate));
  }

  /** The rows that pass the rules, the view's filter and these filters. Call it last. */
  relation(filters: readonly Where[]): { from: Sql; where: Sql[] } {
    const unjoined = (filter: Where): Path | undefined =>
      firstSteps(stepsOfFilter(this.#base, filter, this.#context)).find(
        (step) => !this.#steps.some((joined) => samePath(joined, step)),
      );
    const conditions = groupBy(filters, (filter) => pathKey(unjoined(filter) ?? [])).flatMap((alike) => {
      const step = unjoined(alike[0]);
      return step ? [this.#exists(step, alike, this.#locate)] : alike.map((each) => this.#fenced(each, this.#locate));
    });
    const own = this.#filter;
    if (own) conditions.unshift(this.#fence(this.#seen(own, this.#locate), [own], false, this.#locate));
    for (const step of this.#steps) this.rows.at(step);

    const selecting = filters.filter((filter) => !keepsMost(filter) && this.#givesSameRowsTwice(filter));
    const { base } = this.rows.joins;
    if (!filters.every(keepsMost)) lookUpNearest(base, this.rows.values.real, this.#context);
    const rowCount = likelyRowCount(base.table, selecting, this.#context);
    lookUpParents(base, { filters: selecting, rowCount }, (node, some) => this.#selection(node, some), this.#context);
    const { measureDimensions } = this.rows.values;
    const readsNarrowed = measureDimensions.narrow((owner) => this.#selection(owner, selecting), rowCount);
    // On a row that is not selected, a narrowed measure reads as 0, and a condition such as `1 / x > 2` would fail.
    const ifSelected = (condition: Sql): Sql => onlyIf(and(selecting.map((each) => this.condition(each))), condition);
    return this.rows.relation(conditions.map((each) => (readsNarrowed(each) ? ifSelected(each) : each)));
  }

  /** Whether the filter only compares stored columns of the row and its parents. A formula could call `random()`. */
  #givesSameRowsTwice(filter: Where): boolean {
    const isPlain = (subject: Dimension): boolean => {
      if (subject.kind === 'formula') return false;
      const { expression } = this.#entry(subject.name);
      return (
        onlyComparesColumns(this.#base, expression, this.#context) &&
        this.rows.values.isSeenAsReal(this.rows.joins.base, expression)
      );
    };
    return readsOneRow(this.#base, filter, this.#context) && testsIn(filter).every(({ subject }) => isPlain(subject));
  }

  /** The rows that pass the filters, read a second time, if that is sure to find every one of their owners. */
  #selection(owner: Node, filters: readonly Where[]): Selection | undefined {
    if (filters.length === 0 || !isReachedByJoins(owner)) return undefined;
    const again = new ViewRows(this.#base, [], undefined, this.#context);
    const conditions = filters.map((filter) => again.condition(filter));
    const { base } = again.rows.joins;
    const sameOwner = again.rows.at(pathOf(owner));
    // Only stored tables have an estimate. A view could give other rows each time, as a sample does.
    if (nodesFrom(base).some(({ table }) => table.estimatedRows === undefined)) return undefined;
    return { ...again.rows.relation(conditions), base, owner: sameOwner };
  }

  readonly #locate: Locate = (path) => this.rows.at(path);

  #entry(field: string): BaseDimension {
    return certain(this.#context.dimension(field).byBase.get(this.#base), `${field} from ${this.#base}`);
  }

  #seen(expression: RowExpression, locate: Locate): Sql {
    return this.rows.values.seen(this.rows.joins.base, expression, locate);
  }

  #reader(locate: Locate): FieldReader {
    return (field) => {
      const { expression, type } = this.#entry(field);
      return { sql: this.#seen(expression, locate), type, stored: storedTime(expression, this.rows, locate) };
    };
  }

  #none(filter: Where, locate: Locate): Sql {
    const stepsFrom = (base: string): Path[] =>
      firstSteps(testsIn(filter).flatMap(({ subject }) => stepsOfDimension(base, subject, this.#context)));
    const [step, other] = stepsFrom(this.#base);
    if (step && !other) {
      const operand = this.#exists(step, [filter], locate);
      return withForm({ kind: 'not', operand }, sql`not ${operand}`);
    }
    // From a base that is itself the child, the row's own value is its only one.
    if (!step && this.#context.view.bases.some((base) => stepsFrom(base).length > 0))
      return not(this.#fenced(filter, locate));
    throw badQuery(
      step
        ? 'One none can look at one list only. Give each list its own none, joined with and.'
        : 'none needs a field of which a row can have many. For this field, use not.',
    );
  }

  #exists(step: Path, filters: readonly Where[], outer: Locate): Sql {
    const { joins } = this.rows;
    const { node, conditions } = joins.child(outer(step.slice(0, -1)), certain(step.at(-1), 'a step'));
    const locate: Locate = (path) =>
      startsWith(path, step) ? joins.follow(node, path.slice(step.length)) : outer(path);
    const needed = filters.filter((filter) => !testsOnlyForRow(filter, node, this.#reader(locate)));
    const where = [...conditions, ...needed.map((filter) => this.#fenced(filter, locate))];
    const test = sql`exists (${select({ columns: [], from: joins.from(node), where })})`;
    this.listTests.set(test, { node, conditions, filters: needed, locate });
    return test;
  }

  #fenced(filter: Where, locate: Locate): Sql {
    const subjects = subjectsOutsideNone(filter);
    const read = subjects.flatMap(leavesOf).map(({ name }) => this.#entry(name).expression);
    return this.#fence(
      this.condition(filter, locate),
      read,
      subjects.some(({ kind }) => kind === 'formula'),
      locate,
    );
  }

  /**
   * Wraps a condition in `case when <row is visible>`. Postgres tests conditions in any order, so one that can fail
   * (`1 / x`) could otherwise do so on a hidden row, and the error would reveal that row.
   */
  #fence(condition: Sql, read: readonly RowExpression[], isFormula: boolean, locate: Locate): Sql {
    const references = read.flatMap(holes);
    const children = stepsOfExpression(this.#base, references, this.#context).map(locate);
    const admitted = children.map((child) => or([this.rows.visibility.shown(child), not(child.present)]));
    const visible = and([this.rows.visible, ...admitted]);
    if (visible === TRUE) return condition;
    const isHarmless =
      !isFormula &&
      read.every(onlyCompares) &&
      references.every((each) => this.#seen([each], locate).kind === 'name' || storedTime([each], this.rows, locate));
    return isHarmless ? condition : onlyIf(visible, condition);
  }
}
