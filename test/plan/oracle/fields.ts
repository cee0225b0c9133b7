// The fields that every random table has, each as the model writes it and as the evaluator computes it.

const present = (values) => values.filter((value) => value !== null);
const total = (values) => present(values).reduce((sum, value) => sum + value, 0);
const orNull = (values, compute) => (present(values).length > 0 ? compute(present(values)) : null);

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.ceil((sorted.length - 1) / 2)]) / 2;
}

function lastRows(rows) {
  const latest = Math.max(...present(rows.map(({ at }) => at)));
  return rows.filter(({ at }) => at === latest);
}

const largeRows = (rows) => rows.filter(({ amount, parameters }) => amount > Number(parameters.least));
const sumOrNull = (rows) => (rows.length > 0 ? total(rows.map(({ amount }) => amount)) : null);
const firstRows = (rows) => rows.filter(({ at }) => at === Math.min(...present(rows.map((row) => row.at))));
const perKind = (rows, narrow) =>
  [...new Set(rows.map(({ kind }) => kind))].flatMap((kind) => narrow(rows.filter((row) => row.kind === kind)));

export const DIMENSIONS = {
  id: { type: 'number', of: (row) => row.id },
  kind: { type: 'text', of: (row) => row.kind },
  amount: { type: 'number', of: (row) => row.amount },
  secret: { type: 'number', secret: true, of: (row) => row.secret },
  at: { type: 'time', of: (row) => row.at },
  size: { type: 'text', yaml: "case when amount > 2 then 'a' else 'b' end", of: (row) => (row.amount > 2 ? 'a' : 'b') },
  hint: { type: 'number', secret: true, yaml: 'coalesce(secret, 0) + 1', of: (row) => (row.secret ?? 0) + 1 },
  reversed: { type: 'text', reversed: true, yaml: { sql: 'kind', sort_by: '-ascii(kind)' }, of: (row) => row.kind },
  // A measure as a dimension: the sum of the amounts of a row's children. Its YAML depends on the table.
  owned: { type: 'number', of: (row) => row.owned() },
  // Fails on an amount of zero, which only hidden rows are ever given.
  inverse: {
    type: 'number',
    yaml: '10 / amount',
    of: (row) => (row.amount === null ? null : Math.trunc(10 / row.amount)),
  },
};

export const MEASURES = {
  count: { yaml: 'count(*)', of: (rows) => rows.length },
  sum: { yaml: 'sum(amount)', of: (rows) => total(rows.map(({ amount }) => amount)) },
  sum_of_a: {
    yaml: "sum(amount) filter (where kind = 'a')",
    of: (rows) => total(rows.map((row) => (row.kind === 'a' ? row.amount : 0))),
    counts: (rows) => rows.filter(({ kind }) => kind === 'a'),
  },
  large: {
    yaml: 'count(*) filter (where amount > parameters.least)',
    of: (rows) => largeRows(rows).length,
    counts: largeRows,
  },
  secrets: { secret: true, yaml: 'sum(secret)', of: (rows) => total(rows.map(({ secret }) => secret)) },
  mean: {
    yaml: 'avg(amount)',
    of: (rows) =>
      orNull(
        rows.map(({ amount }) => amount),
        (all) => total(all) / all.length,
      ),
  },
  most: {
    yaml: 'max(amount)',
    of: (rows) =>
      orNull(
        rows.map(({ amount }) => amount),
        (all) => Math.max(...all),
      ),
  },
  kinds: {
    yaml: 'count(distinct kind)',
    of: (rows) => new Set(present(rows.map(({ kind }) => kind))).size,
    counts: (rows) => rows.filter(({ kind }) => kind !== null),
  },
  median: {
    yaml: 'percentile_cont(0.5) within group (order by amount)',
    of: (rows) =>
      orNull(
        rows.map(({ amount }) => amount),
        median,
      ),
  },
  each: {
    yaml: 'sum(amount) / count(*)',
    of: (rows) => (rows.length > 0 ? total(rows.map(({ amount }) => amount)) / rows.length : null),
  },
  closing: { yaml: { sql: 'sum(amount)', last: 'at' }, of: (rows) => sumOrNull(lastRows(rows)), counts: lastRows },
  opening: {
    yaml: { sql: 'sum(amount)', first: 'at', per: ['kind'] },
    of: (rows) => sumOrNull(perKind(rows, firstRows)),
    counts: (rows) => perKind(rows, firstRows),
  },
};

const ofKindB = (table) => ({
  kind: 'test',
  subject: { kind: 'field', name: `${table}_kind` },
  test: { operator: 'eq', value: 'b' },
});

/** The view's fields that are built on its other fields. A measure's `parts` are those, with the arguments it fixes. */
export const COMPOSED = {
  loud: { type: 'text', yaml: (t) => `upper(${t}_kind)`, of: (row) => row.kind?.toUpperCase() ?? null },
  sum_of_b: {
    yaml: (t) => ({ sql: `${t}_sum`, where: { [`${t}_kind`]: { eq: 'b' } } }),
    parts: (t) => [[`${t}_sum`, { where: ofKindB(t) }]],
    combine: (sum) => sum,
  },
  kinds_before: {
    yaml: (t) => ({ sql: `${t}_kinds`, ago: '1 year' }),
    parts: (t) => [[`${t}_kinds`, { ago: { count: 1, unit: 'YEAR' } }]],
    combine: (kinds) => kinds,
  },
  gain: {
    yaml: (t) => `${t}_kinds - ${t}_kinds_before`,
    parts: (t) => [[`${t}_kinds`], [`${t}_kinds_before`]],
    combine: (now, before) => now - before,
  },
  net: {
    secret: true,
    yaml: (t) => `${t}_secrets - ${t}_sum_of_b`,
    parts: (t) => [[`${t}_secrets`], [`${t}_sum_of_b`]],
    combine: (secrets, sum) => secrets - sum,
  },
};

/** What `over` takes of the values of the finer groups, which come in order. */
export const TAKES = {
  SUM: (values) => (values.length > 0 ? orNull(values, total) : 0),
  AVG: (values) => orNull(values, (all) => total(all) / all.length),
  MIN: (values) => orNull(values, (all) => Math.min(...all)),
  MAX: (values) => orNull(values, (all) => Math.max(...all)),
  MEDIAN: (values) => orNull(values, median),
  FIRST: (values) => values[0] ?? null,
  LAST: (values) => values[0] ?? null,
};

export function fieldOf(name) {
  const [, table, field] = /^([^_]+)_(.*)$/.exec(name);
  return { table, field, ...(DIMENSIONS[field] ?? MEASURES[field] ?? COMPOSED[field]) };
}
