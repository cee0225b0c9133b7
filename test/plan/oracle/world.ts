// A random schema, its data and its profiles. The joins form a tree, so that every path is the only one.
import { randomSequence } from './sequences.ts';

const DAY = 86_400_000;
const FIRST_DAY = Date.UTC(2023, 11, 20);

export const RULES = {
  "kind = 'a'": (row) => row.kind === 'a',
  'amount > claims.least': (row, claims) => row.amount !== null && row.amount > claims.least,
  'kind = any(claims.kinds)': (row, claims) => claims.kinds.includes(row.kind),
  "kind is distinct from 'b'": (row) => row.kind !== 'b',
};

export function randomTime(random, type) {
  // Crowded around the leap day and the clock change, with some rows a year later.
  const day =
    FIRST_DAY + (random.chance(50) ? random.pick([69, 70, 71, 72, 101, 102, 436, 437]) : random.int(0, 470)) * DAY;
  return type === 'date' ? day : day + random.pick([0, 1, 12, 22, 23]) * 3_600_000;
}

export function randomRow(random, table, id) {
  const row = {
    id,
    kind: random.pick(['a', 'a', 'b', 'c', null]),
    amount: random.pick([1, 2, 2, 5, 5, 9, null]),
    secret: random.pick([10, 20, 30, null]),
    at: random.chance(8) ? null : randomTime(random, table.timeType),
  };
  for (const { parent } of table.joins) row[`${parent}_id`] = random.pick([1, 1, 2, 2, 3, 4, 5, 6, 99, null]);
  return row;
}

export function randomWorld(random) {
  const tables = random.times(2, 5, (index) => ({
    name: `t${index}`,
    timeType: random.pick(['timestamptz', 'timestamptz', 'timestamp', 'date']),
    hasPrimaryKey: random.chance(75),
    claimedRows: random.pick([10, 1_000_000, undefined]),
    shape: 'plain',
    joins: [],
    hasMany: [],
  }));
  for (const [index, table] of tables.entries()) {
    if (index === 0) continue;
    const other = tables[random.int(0, index - 1)];
    const [child, parent] = random.chance(60) ? [other, table] : [table, other];
    const sequence = random.chance(15) ? randomSequence(random) : undefined;
    child.joins.push({ parent: parent.name, sequence });
    if (!sequence && random.chance(50)) parent.hasMany.push(child.name);
  }
  for (const table of tables) table.isMonthly = table.timeType === 'date' && random.chance(30);
  const plain = [...tables];
  for (const shape of ['versions', 'bands']) {
    if (!random.chance(30)) continue;
    tables.push({ name: shape, shape, timeType: 'date', joins: [], hasMany: [] });
    random.pick(plain).joins.push({ parent: shape, asOf: shape === 'versions' && random.chance(75) });
  }
  const aliases = random.times(0, 1, () => ({ name: 'other', of: random.pick(plain).name, joins: [], hasMany: [] }));
  for (const { name, of } of aliases) {
    const sequence = random.chance(40) ? randomSequence(random) : undefined;
    (sequence ? plain.find((table) => table.name === of) : random.pick(plain)).joins.push({ parent: name, sequence });
  }
  for (const table of tables) table.rows = randomRows(random, table);

  const world = {
    tables,
    aliases,
    bases: random.some(plain, 1, 3).map(({ name }) => name),
    zone: random.pick(['UTC', 'UTC', 'Europe/Berlin']),
    timestampZone: random.pick([undefined, undefined, 'UTC', 'Asia/Tokyo', 'America/Chicago']),
    weekStart: random.pick([1, 7]),
    fiscalStart: random.pick([1, 2, 4]),
    filtered: undefined,
    profiles: ['p1', 'p2', 'tenant'].map((name) => randomProfile(random, name, tables)),
  };
  if (random.chance(60)) world.profiles.pop();
  const shared = reachable(world).filter((name) => world.bases.every((base) => plainPath(world, base, name)));
  if (shared.length > 0 && random.chance(20)) world.filtered = random.pick(shared);
  return world;
}

function randomRows(random, table) {
  if (table.shape === 'plain')
    return random.times(table.joins.length > 0 ? 3 : 0, 12, (index) => randomRow(random, table, index + 1));
  if (table.shape === 'bands') {
    const bands = [
      [null, 2],
      [2, 5],
      [6, null],
    ];
    return bands.map(([low, high], index) => ({ ...randomRow(random, table, index + 1), low, high }));
  }
  const [early, late] = [Date.UTC(2024, 1, 29, 12), Date.UTC(2024, 8, 1)];
  const spans = [
    [1, null, early],
    [1, early, null],
    [2, early, late],
    [2, late, null],
    [3, null, late],
  ];
  return spans.map(([id, since, until]) => ({ ...randomRow(random, table, id), since, until }));
}

function randomProfile(random, name, tables) {
  const names = tables.map((table) => table.name);
  return {
    name,
    always: name === 'tenant',
    rules: Object.fromEntries(random.some(names, 0, 2).map((table) => [table, random.pick(Object.keys(RULES))])),
    masked: random.some(names, 0, 2),
    hidden: random.chance(25) ? random.some(names, 1, 1) : [],
  };
}

export function entryOf(world, name) {
  return [...world.tables, ...world.aliases].find((each) => each.name === name);
}

/** The table that holds the rows of a table or an alias. */
export function tableOf(world, name) {
  return entryOf(world, entryOf(world, name).of ?? name);
}

/** The steps from one table to another, each up a join or down a `has_many`. */
export function pathBetween(world, from, to, cameFrom) {
  if (from === to) return [];
  const { joins, hasMany } = entryOf(world, from);
  const steps = [
    ...joins.map(({ parent }) => ({ from, to: parent })),
    ...hasMany.map((to) => ({ from, to, down: true })),
  ];
  for (const step of steps.filter((each) => each.to !== cameFrom)) {
    const rest = pathBetween(world, step.to, to, from);
    if (rest) return [step, ...rest];
  }
  return undefined;
}

export function plainPath(world, from, to) {
  return pathBetween(world, from, to)?.every((step) => !step.down) ?? false;
}

export function reachable(world) {
  const names = [...world.tables, ...world.aliases].map(({ name }) => name);
  return names.filter((name) => world.bases.some((base) => pathBetween(world, base, name)));
}

/** The table whose amounts a table's `owned` adds up: its first child, or else itself. */
export function ownedTable(world, table) {
  const child = world.tables.find(({ joins }) => joins.some(({ parent }) => parent === table.name));
  return table.shape === 'plain' && child ? child : table;
}
