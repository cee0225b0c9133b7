// What a measure means for a group, given the value of each plain measure that it is built on.
import { fieldOf, TAKES } from './fields.ts';

const MONTHS = { MONTH: 1, QUARTER: 3, YEAR: 12 };

const namedIn = (measure) => measure.formula?.filter((part) => typeof part !== 'string') ?? [measure];

/** The fields that a measure names, but for those in its `where`. */
export function fieldsOfMeasure(measure) {
  return [...namedIn(measure), ...(measure.arguments?.over?.fields ?? []).map((name) => ({ name }))];
}

/** A field's own arguments apply on top of the query's. */
function together(asked, fixed = {}) {
  const both = { ...asked, ...fixed };
  if (asked.where && fixed.where) both.where = { kind: 'and', filters: [asked.where, fixed.where] };
  if (asked.ago && fixed.ago) {
    both.ago = {
      count: asked.ago.count * MONTHS[asked.ago.unit] + fixed.ago.count * MONTHS[fixed.ago.unit],
      unit: 'MONTH',
    };
  }
  return both;
}

/** The arguments reach each part. The only formula that queries have is one measure divided by another. */
function readParts(measure, args, finer, read) {
  const { table, parts, combine } = measure.formula ? { combine: divide } : fieldOf(measure.name);
  if (!combine) return read(measure.name, args, finer);
  const named = parts?.(table) ?? namedIn(measure).map(({ name }) => [name]);
  const readings = named.map(([name, fixed]) => readParts({ name }, together(args, fixed), finer, read));
  return {
    finerGroups: (group) => readings.flatMap((each) => each.finerGroups(group)),
    value(...groups) {
      const values = readings.map((each) => each.value(...groups));
      return values.includes(null) ? null : combine(...values);
    },
  };
}

function valueUnder(measure, { over, ...args }, { read, sortable }) {
  const byField = (name) =>
    name.endsWith('_at') ? { kind: 'grain', name, grain: over.grain } : { kind: 'field', name };
  const finer = over?.fields.map(byField);
  const { value, finerGroups } = readParts(measure, args, finer, read);
  if (!over) return value;
  return (group) => {
    const groups = [...new Map(finerGroups(group).map((each) => [JSON.stringify(each), each])).values()];
    groups.sort((a, b) => compareTuples(sortable(a, finer), sortable(b, finer), over.take === 'LAST'));
    return TAKES[over.take](groups.map((each) => value(group, each)));
  };
}

/** `query` gives the dimensions, all the groups, and a way to read a plain measure. */
export function measureValue(measure, query) {
  const { as, ...args } = measure.arguments ?? {};
  if (as === 'RANK') return ranking(valueUnder(measure, { ...args, ignoring: [] }, query), args.ignoring, query);
  if (!as) return valueUnder(measure, args, query);
  const sides = [{ over: args.over }, args];
  const isPart = as === 'SHARE' && args.where;
  const [a, b] = (isPart ? sides.reverse() : sides).map((each) => valueUnder(measure, each, query));
  return (group) => compared(as, a(group), b(group));
}

function ranking(value, ignoring, { dimensions, groups }) {
  const isPeer = (a, b) =>
    dimensions.every(({ name }, index) => !ignoring || ignoring.includes(name) || a[index] === b[index]);
  const known = new Map();
  const height = (group) => known.get(group) ?? known.set(group, value(group) ?? -Infinity).get(group);
  return (group) => 1 + groups().filter((other) => isPeer(group, other) && height(other) > height(group)).length;
}

function divide(a, b) {
  return b === 0 ? null : a / b;
}

function compared(as, a, b) {
  if (a === null || b === null) return null;
  if (as === 'SHARE') return divide(a, b);
  return as === 'CHANGE' ? a - b : divide(a - b, Math.abs(b));
}

/** Nulls come last either way. */
export function compareTuples(a, b, descending = false) {
  const at = a.findIndex((value, index) => value !== b[index]);
  if (at < 0) return 0;
  return b[at] === null || (a[at] !== null && a[at] < b[at] !== descending) ? -1 : 1;
}
