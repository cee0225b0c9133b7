// Turns a random query into one that builds on others: with segments, finer levels, ranks, formulas or a cell's records.
import { TYPES } from '../../../src/query/data-type.ts';
import { fieldOf, MEASURES, TAKES } from './fields.ts';
import { entryOf, reachable, tableOf } from './world.ts';

const field = (name) => ({ kind: 'field', name });
const columnsOf = (expressions) => expressions.map((expression, index) => ({ alias: `c${index}`, expression }));

/** Whole numbers only, so that rounding cannot decide a rank or a top. */
const WHOLE = ['count', 'sum', 'most', 'kinds', 'closing', 'sum_of_b', 'net'];

/** A query may pass only the parameters that its view reads. */
export function randomParameters(random, world) {
  if (random.chance(70)) return {};
  const joins = reachable(world).flatMap((name) => entryOf(world, name).joins);
  const readsGap = joins.some(({ sequence }) => sequence?.within === 'parameters.gap');
  return { least: random.pick(['1', '5']), ...(readsGap && { gap: '1000 hours' }) };
}

/** `tables` are those that the query's fields come from, and `time` is its only time field. */
export function composed(random, world, query, { tables, time, randomTest }) {
  const expressions = query.columns.map(({ expression }) => expression);
  const dimensions = expressions.filter(({ kind }) => kind !== 'measure');
  const any = (names) => `${random.pick(tables)}_${random.pick(names)}`;
  const anyDimension = () => any(['id', 'kind', 'secret', 'reversed', 'inverse', 'loud']);
  const selected = dimensions.filter(({ kind }) => kind === 'field').map(({ name }) => name);
  const grain = dimensions.find(({ kind }) => kind === 'grain')?.grain;

  function segment() {
    const name = selected.length > 0 && random.chance(65) ? random.pick(selected) : anyDimension();
    const top = random.chance(60) && { by: any(WHOLE), count: random.int(1, 3), descending: random.chance(70) };
    const subject = { kind: 'measure', name: any(WHOLE) };
    const having = (!top || random.chance(25)) && { kind: 'test', subject, test: randomTest(random, 'number') };
    // A real value may have the name of the rest.
    return { field: name, ...(top && { top }), ...(having && { having }), ...(random.chance(45) && { other: 'a' }) };
  }
  const keep = [...new Map(random.times(0, 2, segment).map((each) => [each.field, each])).values()];

  function builtOn(measure) {
    const { table } = fieldOf(measure.name);
    const args = { ...measure.arguments };
    const movesByMonths = /MONTH|QUARTER|YEAR/.test(args.ago?.unit ?? 'YEAR');
    const hasAxis = /MONTH|QUARTER|YEAR/.test(grain) && !args.ignoring?.includes(time);
    const fields = ['sum_of_b', 'net', ...(hasAxis && movesByMonths ? ['gain'] : [])];
    let built = random.chance(30) ? { ...measure, name: `${table}_${random.pick(fields)}` } : measure;
    if (random.chance(20)) {
      const formula = [
        '(',
        { ...built, arguments: {} },
        ')::numeric / nullif(',
        { kind: 'measure', name: `${table}_count` },
        ', 0)',
      ];
      built = { kind: 'calculation', formula, type: TYPES.decimal };
    } else if (random.chance(25)) {
      built = { ...measure, name: any(WHOLE) };
      args.as = 'RANK';
    }
    if (keep.length > 0 && !args.as && random.chance(15)) args.ignoringFilters = [keep[0].field];
    const canBeFiner = args.as !== 'RANK' && tables.every((each) => !tableOf(world, each).isMonthly);
    if (canBeFiner && random.chance(45)) {
      // A window that moves each period by itself is the business of the tests of `rolling`.
      const isMoved =
        args.rolling || args.toDate || built.name?.endsWith('_gain') || built.formula?.[1].name.endsWith('_gain');
      const byTime = !isMoved && random.chance(50);
      const others = random.some([anyDimension(), ...selected], byTime ? 0 : 1, 2);
      args.over = { fields: byTime ? [time, ...others] : others, take: random.pick(Object.keys(TAKES)) };
      if (byTime) args.over.grain = args.ago ? 'DAY' : random.pick(['DAY', 'WEEK', 'MONTH']);
    }
    if (grain && !args.over && grain !== 'WEEK' && !args.ignoring?.includes(time) && random.chance(20)) {
      args.atStartOf = grain.startsWith('FISCAL') ? 'FISCAL_YEAR' : 'YEAR';
    }
    return { ...built, arguments: args };
  }

  const table = random.pick(tables);
  if (tableOf(world, table).shape === 'plain' && random.chance(20)) {
    const recordsOf = `${table}_${random.pick(Object.keys(MEASURES).filter((name) => name !== 'sum'))}`;
    const anyValue = (name) =>
      random.pick(fieldOf(name).type === 'text' ? ['a', 'a', 'b', null] : ['1', '2', '5', null]);
    const isGathered = (name) => keep.some((each) => each.field === name && each.other);
    const cell = [...new Set(selected)].map((name) => ({
      dimension: field(name),
      value: anyValue(name),
      isOther: isGathered(name) && random.chance(60),
    }));
    const columns = columnsOf([field(`${table}_id`), field(`${table}_kind`), { kind: 'measure', name: recordsOf }]);
    const { where, timeZone } = query;
    return { view: 'v', columns, where, timeZone, with: query.with, keep, records: true, recordsOf, cell };
  }
  return {
    ...query,
    keep,
    columns: columnsOf(expressions.map((each) => (each.kind === 'measure' ? builtOn(each) : each))),
  };
}
