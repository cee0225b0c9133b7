// Wall-clock arithmetic for the evaluator, on Date alone. A wall time is the UTC time that reads the same.

export const DAY = 86_400_000;
const MONTHS = { MONTH: 1, QUARTER: 3, YEAR: 12, FISCAL_QUARTER: 3, FISCAL_YEAR: 12 };
const walls = new Map();

/** Ten years of 4-4-5 periods. The one that ends on 2 March 2024 has a 53rd week, in the period with this index. */
function retailPeriods(longPeriod) {
  const periods = [];
  let start = Date.UTC(2019, 2, 3);
  for (let year = 0; year < 10; year++) {
    for (let index = 0; index < 12; index++) {
      const end = start + 7 * DAY * ([4, 4, 5][index % 3] + Number(year === 4 && index === longPeriod));
      periods.push({ start, end, year });
      start = end;
    }
  }
  return periods;
}

const yearsOf = (periods) =>
  periods.flatMap(({ start }, index) => (index % 12 ? [] : { start, end: periods[index + 11].end }));

function isoYears() {
  const start = (year) => Date.UTC(year, 0, 4 - ((new Date(Date.UTC(year, 0, 4)).getUTCDay() + 6) % 7));
  return Array.from({ length: 20 }, (_, index) => ({ start: start(2015 + index), end: start(2016 + index) }));
}

const LISTED = { LATE_PERIOD: retailPeriods(11), EARLY_PERIOD: retailPeriods(0) };
Object.assign(LISTED, { LATE_YEAR: yearsOf(LISTED.LATE_PERIOD), EARLY_YEAR: yearsOf(LISTED.EARLY_PERIOD) });
LISTED.ISO_YEAR = isoYears();

const indexAt = (grain, wall) => LISTED[grain].findIndex(({ start, end }) => start <= wall && wall < end);

export const isListed = (grain) => grain in LISTED;

/** The model's entries for the two calendars, and the statements that make their tables. */
export const OWN_CALENDARS = Object.fromEntries(
  ['late', 'early'].map((name) => [
    `${name}_days`,
    { from: `oracle.${name}_days`, key: 'day', grains: { [`${name}_period`]: 'period', [`${name}_year`]: 'year' } },
  ]),
);

export const OWN_CALENDAR_STATEMENTS = ['LATE', 'EARLY']
  .map((name) => {
    const date = (wall) => `date '${new Date(wall).toISOString().slice(0, 10)}'`;
    const rows = LISTED[`${name}_PERIOD`].map(
      ({ start, end, year }) => `(${date(start)}, ${(end - start) / DAY}, ${date(LISTED[`${name}_YEAR`][year].start)})`,
    );
    return `create table oracle.${name}_days as select period + n as day, period, year
    from (values ${rows}) as periods (period, days, year), generate_series(0, days - 1) as n;`;
  })
  .join('\n');

/** The periods that keep their numbers when time moves back by a listed unit. Days and weeks keep their distance. */
function numberedGrain([from, to], unit, grain) {
  if (grain) return isListed(grain) ? grain : unit;
  const isWhole = [from, to].every((wall) => !Number.isFinite(wall) || startOf(wall, unit) === wall);
  return isWhole || unit === 'ISO_YEAR' ? unit : unit.replace('YEAR', 'PERIOD');
}

/** The period that holds the time, and the one of the same number that lies `count` units before it. */
function matchOf(wall, { count, unit }, grain) {
  const index = indexAt(grain, wall);
  return [LISTED[grain][index], LISTED[grain][index - count * (LISTED[grain].length / LISTED[unit].length)]];
}

function listedBack(wall, span, grain, at = wall) {
  if (!Number.isFinite(wall)) return wall;
  const [own, earlier] = matchOf(at, span, grain);
  return Math.min(earlier.start + (wall - own.start), earlier.end);
}

function listedAgo([from, to], ago, shown) {
  const grain = numberedGrain([from, to], ago.unit, shown);
  const [own, earlier] = Number.isFinite(to) ? matchOf(to - 1, ago, grain) : [];
  const keepsEnd = to === own?.end && (grain === shown || from <= own.start);
  return [listedBack(from, ago, grain), keepsEnd ? earlier.end : listedBack(to, ago, grain, to - 1)];
}

/** The instant that a table's time stands for, if it is one. Of a time that happens twice, it is the later. */
export function instantOf(time, { timeType }, { timestampZone }) {
  if (timeType === 'timestamptz') return time;
  if (timeType === 'date' || !timestampZone) return undefined;
  return [6, 5, 0, -9].map((hours) => time + hours * 3_600_000).find((each) => wallOf(each, timestampZone) === time);
}

export function wallOf(instant, timeZone) {
  const key = `${instant} ${timeZone}`;
  if (!walls.has(key))
    walls.set(key, Date.parse(`${new Date(instant).toLocaleString('sv', { timeZone }).replace(' ', 'T')}Z`));
  return walls.get(key);
}

export function startOf(wall, grain, { weekStart, fiscalStart } = {}) {
  if (isListed(grain)) return LISTED[grain][indexAt(grain, wall)].start;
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
  if (isListed(unit)) return LISTED[unit][indexAt(unit, wall) + count].start;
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
export function stretchOf([from, to], { ago, rolling, toDate }, world, grain) {
  let [start, end] = [from, to];
  if (ago && isListed(ago.unit)) [start, end] = listedAgo([from, to], ago, grain);
  else if (ago) {
    const back = (wall) => add(wall, -ago.count, ago.unit);
    start = back(from);
    if (to - from <= DAY) end = start + (to - from);
    else end = Number.isFinite(to) && startOf(to, 'MONTH', world) !== to ? back(to - 1) + 1 : back(to);
  }
  if (rolling && isListed(rolling.unit))
    start = listedBack(end, rolling, numberedGrain([from, to], rolling.unit, grain));
  else if (rolling) start = add(end, -rolling.count, rolling.unit);
  if (toDate) start = toDate === 'ALL' ? -Infinity : startOf(end - 1, toDate, world);
  return [start, end];
}

export function partOf(wall, part) {
  const date = new Date(wall);
  const weekday = date.getUTCDay() || 7;
  const thursday = Math.floor(wall / DAY) * DAY + (4 - weekday) * DAY;
  if (part === 'ISO_YEAR') return new Date(thursday).getUTCFullYear();
  if (part === 'ISO_WEEK') {
    return Math.floor((thursday - Date.UTC(new Date(thursday).getUTCFullYear())) / (7 * DAY)) + 1;
  }
  const month = date.getUTCMonth() + 1;
  const parts = { YEAR: date.getUTCFullYear(), QUARTER: Math.ceil(month / 3), MONTH: month };
  return { ...parts, DAY_OF_MONTH: date.getUTCDate(), DAY_OF_WEEK: weekday }[part];
}

/** The days that a range touches, by their parts. Eight years stand for an open end. */
export function daysByParts([lower, upper], parts) {
  const [from, to] = [Math.max(lower, Date.UTC(2016, 0)), Math.min(upper, Date.UTC(2033, 0))];
  const groups = new Map();
  for (let day = Math.floor(from / DAY) * DAY; from < to && day < to; day += DAY) {
    const key = parts.map((part) => partOf(day, part)).join();
    if (groups.get(key)?.push(day) === undefined) groups.set(key, [day]);
  }
  return groups;
}

/** For each value of the parts, the one stretch of time that has it. Nothing if any value comes back after a gap. */
export function stretchesByParts(range, parts) {
  const groups = [...daysByParts(range, parts)];
  if (groups.some(([, days]) => days.at(-1) - days[0] !== (days.length - 1) * DAY)) return undefined;
  return new Map(groups.map(([key, days]) => [key, [days[0], days.at(-1) + DAY]]));
}
