import type {
  Calculation,
  Dimension,
  Expression,
  Filter,
  Keep,
  MeasureArguments,
  NamedMeasure,
  Ordering,
  PrintedSql,
  Query,
  Test,
  Where,
} from './query.ts';

export interface TestOf<Subject> {
  readonly kind: 'test';
  readonly subject: Subject;
  readonly test: Test;
}

/** The conditions that must all hold, with nested `and`s opened. */
export function conjuncts<Subject>(filter: Filter<Subject> | undefined): Filter<Subject>[] {
  if (!filter) return [];
  return filter.kind === 'and' ? filter.filters.flatMap(conjuncts) : [filter];
}

export function testsIn<Subject>(filter: Filter<Subject> | undefined): TestOf<Subject>[] {
  if (!filter) return [];
  if (filter.kind === 'test') return [filter];
  return subfilters(filter).flatMap(testsIn);
}

export function subfilters<Subject>(filter: Filter<Subject>): readonly Filter<Subject>[] {
  if (filter.kind === 'test') return [];
  return 'filters' in filter ? filter.filters : [filter.filter];
}

/** What a filter tests on the row itself. A `none` is left out, as it looks at the row's children in a subquery. */
export function subjectsOutsideNone(filter: Where): Dimension[] {
  if (filter.kind === 'test') return [filter.subject];
  return filter.kind === 'none' ? [] : subfilters(filter).flatMap(subjectsOutsideNone);
}

export function operandsOf(test: Test): readonly string[] {
  if (test.operator === 'isNull') return [];
  return 'values' in test ? test.values : [test.value];
}

/** Whether all the rows that pass have the same value of the field. */
export function keepsOneValue(filter: Where | undefined, field: string): boolean {
  return conjuncts(filter).some((each) => {
    if (each.kind !== 'test' || each.subject.kind !== 'field' || each.subject.name !== field) return false;
    return namesOneValue(each.test);
  });
}

export function namesOneValue(test: Test): boolean {
  if (test.operator === 'isNull') return test.isNull;
  return test.operator === 'eq' || (test.operator === 'in' && new Set(test.values).size <= 1);
}

/** A measure's `where`, unless `as` compares it with the measure that has none. */
export function filterOfBothSides({ where, as }: MeasureArguments = {}): Where | undefined {
  return as && as !== 'RANK' ? undefined : where;
}

export function dimensionsInSql(sql: PrintedSql): Dimension[] {
  return sql.filter((part): part is Dimension => typeof part !== 'string' && part.kind !== 'literal');
}

export type FieldDimension = Exclude<Dimension, { kind: 'formula' }>;

/** The dimension itself or, for a formula, those that it is made of. */
export function leavesOf(dimension: Dimension): FieldDimension[] {
  return dimension.kind === 'formula' ? dimensionsInSql(dimension.sql).flatMap(leavesOf) : [dimension];
}

export function fieldsInFilter(filter: Where | undefined): string[] {
  return testsIn(filter).flatMap(({ subject }) => fieldsIn(subject));
}

/** The view's fields whose values an expression reads. */
export function fieldsIn(expression: Expression): string[] {
  if ('sql' in expression) {
    const filtered = expression.kind === 'aggregate' ? fieldsInFilter(expression.where) : [];
    return [...dimensionsInSql(expression.sql).flatMap(fieldsIn), ...filtered];
  }
  const named = expression.kind === 'calculation' ? measuresInFormula(expression) : [expression];
  return [
    ...named.map(({ name }) => name),
    ...fieldsInArguments('arguments' in expression ? expression.arguments : {}),
  ];
}

export function measuresInFormula({ formula }: Calculation): NamedMeasure[] {
  return formula.filter((part) => typeof part !== 'string' && part.kind === 'measure');
}

export function fieldsInArguments({ where, over }: MeasureArguments = {}): string[] {
  return [...fieldsInFilter(where), ...(over?.fields ?? [])];
}

function expressionsInKeep({ field, having, top }: Keep): (Expression | Ordering['by'])[] {
  const tested = testsIn(having).map(({ subject }) => subject);
  return [{ kind: 'field', name: field }, ...tested, ...(top ? [{ kind: 'measure', name: top.by } as const] : [])];
}

/** What the query selects, tests in `having`, sorts by, or picks its segments and its cell by. */
export function expressionsInQuery(query: Query): (Expression | Ordering['by'])[] {
  const { columns, having, orderBy = [], keep = [], cell = [] } = query;
  const picking = [...keep.flatMap(expressionsInKeep), ...cell.map(({ dimension }) => dimension)];
  const others = [...testsIn(having).map(({ subject }) => subject), ...orderBy.map(({ by }) => by)];
  return [...columns.map(({ expression }) => expression), ...others, ...picking];
}

export function fieldsInQuery(query: Query): string[] {
  const { columns, where, recordsOf, answeredWith = [] } = query;
  const named = expressionsInQuery(query).map((each) => {
    if (each.kind === 'alias') return [];
    return each.kind === 'name' ? [each.name] : fieldsIn(each);
  });
  const selected = named.splice(0, columns.length).flat();
  return [
    ...new Set([
      ...selected,
      ...fieldsInFilter(where),
      ...answeredWith,
      ...(recordsOf === undefined ? [] : [recordsOf]),
      ...named.flat(),
    ]),
  ];
}

/** Equal for equal dimensions. */
export function dimensionKey(dimension: Dimension): string {
  switch (dimension.kind) {
    case 'field':
      return dimension.name;
    case 'grain':
      return `${dimension.name} by ${dimension.grain}`;
    case 'part':
      return `${dimension.name} part ${dimension.part}`;
    case 'formula':
      return JSON.stringify(dimension.sql);
  }
}
