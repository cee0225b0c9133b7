// Turns a random query into one by grains and units whose periods are listed: those of own calendars, and ISO years.
import { TAKES } from './fields.ts';

/** A grain, and the units that move its periods whole. */
function randomGrain(random, { weekStart }) {
  const name = random.pick(['LATE', 'EARLY']);
  const [period, year] = [`${name}_PERIOD`, `${name}_YEAR`];
  return random.pick([
    [period, [period, year]],
    [period, [year]],
    [year, [year]],
    ['DAY', [period, year, 'ISO_YEAR']],
    ['WEEK', weekStart === 7 ? [period, year] : ['ISO_YEAR']],
    ['ISO_YEAR', ['ISO_YEAR']],
  ]);
}

/** `time` is the query's only time field. It must not be grouped by parts. */
export function withListedPeriods(random, world, query, time) {
  const [grain, units] = randomGrain(random, world);
  const hasAxis = query.columns.some(({ expression }) => expression.kind === 'grain');
  const span = () => ({ count: random.pick([1, 1, 2]), unit: random.pick(units) });
  const hasMonths = world.tables.some(({ isMonthly }) => isMonthly);

  function changed(args) {
    const moved = {
      ...args,
      ...(args.ago && { ago: span() }),
      ...(args.rolling && { rolling: span() }),
      ...(args.toDate && { toDate: random.pick([...units, 'ALL', 'YEAR']) }),
    };
    if (args.rolling || args.toDate || args.ignoring || hasMonths) return moved;
    if (hasAxis && random.chance(20)) return { ...moved, atStartOf: random.pick(units) };
    if (hasAxis && !args.ago && random.chance(20))
      return { ...moved, over: { fields: [time], grain: 'DAY', take: random.pick(Object.keys(TAKES)) } };
    if (!hasAxis && !args.ago && random.chance(50))
      return { ...moved, over: { fields: [time], grain, take: random.pick(Object.keys(TAKES)) } };
    return moved;
  }
  const columns = query.columns.map(({ alias, expression: each }) => {
    if (each.kind === 'grain') return { alias, expression: { ...each, grain } };
    return { alias, expression: each.kind === 'measure' ? { ...each, arguments: changed(each.arguments) } : each };
  });
  return { ...query, columns };
}
