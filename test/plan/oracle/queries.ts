import { composed, randomParameters } from './composed.ts';
import { DIMENSIONS, fieldOf, MEASURES } from './fields.ts';
import { withListedPeriods } from './listed.ts';
import { pathBetween, plainPath, randomTime, reachable, tableOf } from './world.ts';

const GRAINS = ['DAY', 'WEEK', 'MONTH', 'MONTH', 'QUARTER', 'YEAR', 'FISCAL_QUARTER', 'FISCAL_YEAR'];
const AGO = {
  DAY: [
    [1, 'DAY'],
    [1, 'WEEK'],
    [1, 'MONTH'],
    [1, 'YEAR'],
  ],
  WEEK: [
    [1, 'WEEK'],
    [14, 'DAY'],
  ],
  MONTH: [
    [1, 'MONTH'],
    [1, 'QUARTER'],
    [1, 'YEAR'],
  ],
};

/** Parts to group by, coarsest first, with the grain whose `ago`s are whole periods of theirs. */
const PARTS = [
  [['YEAR'], 'YEAR'],
  [['YEAR', 'MONTH'], 'MONTH'],
  [['YEAR', 'QUARTER'], 'YEAR'],
  [['YEAR', 'ISO_WEEK'], 'YEAR'],
  [['ISO_YEAR', 'ISO_WEEK'], 'WEEK'],
  [['MONTH'], 'MONTH'],
  [['DAY_OF_WEEK'], 'DAY'],
  [['ISO_WEEK'], 'WEEK'],
];

export function randomCaller(random) {
  const profiles = random.pick([['p1'], ['p2'], ['p1', 'p2'], ['p1', 'p2']]);
  return {
    subject: 'someone',
    profiles,
    claims: { least: random.pick([1, 2]), kinds: random.some(['a', 'b', 'c'], 0, 3) },
  };
}

export function randomQuery(random, world) {
  // Mostly tables that one base reaches, or nearly every query would be refused.
  const base = random.pick(world.bases);
  const tables = reachable(world).filter((table) => pathBetween(world, base, table) || random.chance(15));
  const plainFields = Object.keys(DIMENSIONS).filter((field) => field !== 'at');
  const dimension = (from = tables) => ({ kind: 'field', name: `${random.pick(from)}_${random.pick(plainFields)}` });
  const time = `${random.pick(tables)}_at`;
  const grain = random.chance(55) ? random.pick(GRAINS) : undefined;
  const [parts, grainOfParts] = !grain && random.chance(40) ? random.pick(PARTS) : [[]];
  const bounds = random.chance(55) ? timeBounds(random, world, time) : [];

  function filter(depth, from = tables) {
    const lists = tables.filter((table) =>
      world.bases.some((each) => pathBetween(world, each, table) && !plainPath(world, each, table)),
    );
    if (depth > 0 && random.chance(25))
      return { kind: random.pick(['and', 'or']), filters: random.times(1, 2, () => filter(depth - 1, from)) };
    if (depth > 0 && random.chance(10)) return { kind: 'not', filter: filter(depth - 1, from) };
    if (depth > 1 && lists.length > 0 && random.chance(15))
      return { kind: 'none', filter: filter(1, [random.pick(lists)]) };
    const subject = dimension(from);
    return { kind: 'test', subject, test: randomTest(random, fieldOf(subject.name).type) };
  }

  const dimensions = random.times(0, 2, () => dimension());
  if (grain) dimensions.splice(random.int(0, dimensions.length), 0, { kind: 'grain', name: time, grain });
  if (grain === 'DAY' && random.chance(30)) dimensions.push({ kind: 'part', name: time, part: 'DAY_OF_WEEK' });
  dimensions.push(...parts.map((part) => ({ kind: 'part', name: time, part })));
  const filters = [...random.times(0, 2, () => filter(2)), ...bounds];
  const where = { kind: 'and', filters };
  const common = {
    view: 'v',
    where,
    timeZone: random.pick([undefined, undefined, 'UTC', 'Europe/Berlin', 'America/Chicago']),
    with: randomParameters(random, world),
  };
  const columnsOf = (expressions) => expressions.map((expression, index) => ({ alias: `c${index}`, expression }));
  function finished(query) {
    if (random.chance(40)) return composed(random, world, query, { tables, time, randomTest });
    const hasParts = dimensions.some(({ kind }) => kind === 'part');
    return !hasParts && random.chance(Number(process.env.LISTED ?? 30))
      ? withListedPeriods(random, world, query, time)
      : query;
  }
  if (dimensions.length > 0 && random.chance(8))
    return finished({ ...common, records: true, columns: columnsOf(dimensions) });

  function measureArguments() {
    const args = {};
    const hasEnd = bounds.some(({ test }) => test.operator.startsWith('lt'));
    const span = ([count, unit]) => ({ count, unit });
    if ((grain || grainOfParts || bounds.length > 0) && random.chance(40))
      args.ago = span(random.pick(AGO[grain ?? grainOfParts ?? 'DAY'] ?? [[1, 'YEAR']]));
    if ((grain || grainOfParts || hasEnd) && random.chance(40)) {
      if (random.chance(50))
        args.rolling = span(
          random.pick([
            [7, 'DAY'],
            [2, 'WEEK'],
            [1, 'MONTH'],
            [3, 'MONTH'],
          ]),
        );
      else args.toDate = random.pick(['WEEK', 'MONTH', 'YEAR', 'FISCAL_YEAR', 'ALL']);
    }
    const ignorable = dimensions.filter(({ name }) => name !== time || Object.keys(args).length === 0);
    if (ignorable.length > 0 && random.chance(20)) args.ignoring = [random.pick(ignorable).name];
    const tests = filters.filter((each) => each.kind === 'test' && each.subject.name !== time);
    if (tests.length > 0 && random.chance(15)) args.ignoringFilters = [random.pick(tests).subject.name];
    if (random.chance(20)) args.where = filter(2);
    const count = Object.keys(args).length;
    if (count > 0 && random.chance(25))
      args.as = random.pick(['CHANGE', 'PERCENT_CHANGE', args.where && count > 1 ? 'CHANGE' : 'SHARE']);
    return args;
  }
  const measures = random.times(dimensions.length > 0 ? 0 : 1, 3, () => ({
    kind: 'measure',
    name: `${random.pick(tables)}_${random.pick(Object.keys(MEASURES))}`,
    arguments: random.chance(55) ? measureArguments() : {},
  }));
  const query = { ...common, columns: columnsOf([...dimensions, ...measures]), countRows: random.chance(20) };
  // Whole numbers only, so that rounding cannot decide an order or a comparison.
  const whole = () => ({ kind: 'measure', name: `${random.pick(tables)}_${random.pick(['count', 'sum', 'most'])}` });
  if (random.chance(15)) query.having = { kind: 'test', subject: whole(), test: randomTest(random, 'number') };
  if (random.chance(25)) query.orderBy = [{ by: whole(), descending: random.chance(50) }];
  if (dimensions.length > 1 && random.chance(20)) query.limitPer = { fields: ['c0'], count: random.int(1, 2) };
  if (grain && random.chance(20)) query.fill = true;
  if (random.chance(20)) Object.assign(query, { limit: random.int(0, 4), offset: random.int(0, 3) });
  return finished(query);
}

function randomTest(random, type) {
  const value = () =>
    type === 'text' ? random.pick(['a', 'b', 'c']) : random.pick(['1', '2', '5', '2.5', '-1', '11', '20']);
  const operator = random.pick(['eq', 'ne', 'ne', 'in', 'notIn', 'isNull', 'gt', 'gte', 'lte']);
  if (operator === 'isNull') return { operator, isNull: random.chance(40) };
  return operator === 'in' || operator === 'notIn'
    ? { operator, values: random.times(0, 3, value) }
    : { operator, value: value() };
}

function timeBounds(random, world, name) {
  const hasClock = tableOf(world, fieldOf(name).table).timeType !== 'date' && random.chance(20);
  const written = (time) => new Date(time).toISOString().slice(0, hasClock ? 16 : random.pick([7, 10, 10]));
  const [from, to] = [0, 1].map(() => randomTime(random, 'timestamp')).sort((a, b) => a - b);
  const bound = (operator, time) => ({
    kind: 'test',
    subject: { kind: 'field', name },
    test: { operator, value: written(time) },
  });
  const lower = bound(hasClock ? 'gte' : random.pick(['gt', 'gte']), from);
  const upper = bound(hasClock ? 'lt' : random.pick(['lt', 'lte']), to);
  return random.pick([[lower, upper], [lower, upper], [lower], [upper]]);
}
