// Wall-clock arithmetic for the evaluator, on Date alone. A wall time is the UTC time that reads the same.

export const DAY = 86_400_000;
const MONTHS = { MONTH: 1, QUARTER: 3, YEAR: 12, FISCAL_QUARTER: 3, FISCAL_YEAR: 12 };
const walls = new Map();

export function wallOf(instant, timeZone) {
  const key = `${instant} ${timeZone}`;
  if (!walls.has(key))
    walls.set(key, Date.parse(`${new Date(instant).toLocaleString('sv', { timeZone }).replace(' ', 'T')}Z`));
  return walls.get(key);
}

export function startOf(wall, grain, { weekStart, fiscalStart }) {
  const firstMonth = grain.startsWith('FISCAL') ? fiscalStart - 1 : 0;
  const starts = (date) => {
    if (grain === 'WEEK') return date.getUTCDay() === weekStart % 7;
    return grain === 'DAY' || (date.getUTCDate() === 1 && (date.getUTCMonth() - firstMonth + 12) % MONTHS[grain] === 0);
  };
  let day = Math.floor(wall / DAY) * DAY;
  while (!starts(new Date(day))) day -= DAY;
  return day;
}

export function add(wall, count, unit) {
  if (!Number.isFinite(wall)) return wall;
  if (!MONTHS[unit]) return wall + count * (unit === 'WEEK' ? 7 : 1) * DAY;
  const date = new Date(wall);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth() + count * MONTHS[unit]];
  const lastDay = new Date(Date.UTC(year, month + 1, 0)).getUTCDate();
  return Date.UTC(year, month, Math.min(date.getUTCDate(), lastDay)) + (wall % DAY);
}

/** The half-open range that a list of time tests allows. */
export function rangeOf(tests) {
  let [start, end] = [-Infinity, Infinity];
  for (const { operator, value } of tests) {
    const from = Date.parse(value.length > 10 ? `${value}Z` : value);
    const to = add(from, 1, value.length === 7 ? 'MONTH' : 'DAY');
    if (operator.startsWith('gt')) start = operator === 'gt' ? to : from;
    else end = operator === 'lte' ? to : from;
  }
  return [start, end];
}

/** The stretch of time that counts towards a period. */
export function stretchOf([from, to], { ago, rolling, toDate }, world) {
  let [start, end] = [from, to];
  if (ago) {
    const back = (wall) => add(wall, -ago.count, ago.unit);
    start = back(from);
    if (to - from <= DAY) end = start + (to - from);
    else end = Number.isFinite(to) && startOf(to, 'MONTH', world) !== to ? back(to - 1) + 1 : back(to);
  }
  if (rolling) start = add(end, -rolling.count, rolling.unit);
  if (toDate) start = toDate === 'ALL' ? -Infinity : startOf(end - 1, toDate, world);
  return [start, end];
}
