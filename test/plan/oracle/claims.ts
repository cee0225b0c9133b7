// The planner's shortcuts depend on what it is told of the tables. Sizes and statistics only steer it between equal ways,
// so made-up ones try them all on small tables.
import { pathBetween, plainPath, reachable, tableOf } from './world.ts';

/** A bound table with a made-up size. A large one also claims that its filters keep few rows, and an index on each column. */
export function withClaims(table, world) {
  const estimatedRows = tableOf(world, table.name).claimedRows;
  const columns = [...table.columns.keys()];
  const commonest = new Map(columns.map((column) => [column, 1e-7]));
  const statistics = { indexed: columns, indexes: columns.map((column) => [column]), commonest };
  const claimed = (join) => ({
    ...join,
    lookUps: join.between || join.sequence ? undefined : 1000,
    hasForeignKey: !join.sequence && !!world.hasNoOrphans && isReferable(tableOf(world, join.parent)),
  });
  const joins = new Map([...table.joins].map(([parent, join]) => [parent, claimed(join)]));
  return { ...table, estimatedRows, joins, statistics: estimatedRows > 1000 ? statistics : undefined };
}

const isReferable = ({ shape, hasPrimaryKey }) => shape === 'plain' && hasPrimaryKey;

/**
 * In half of the worlds, takes away the references that lead nowhere, so that foreign keys can be claimed. Most tables
 * of those are large, as several shortcuts need a large parent and a large child.
 */
export function withForeignKeys(random, world) {
  if (random.chance(50)) return world;
  for (const table of world.tables) if (random.chance(60)) table.claimedRows = 1_000_000;
  for (const { joins, rows } of world.tables) {
    for (const { parent } of joins.filter((join) => !join.sequence && isReferable(tableOf(world, join.parent)))) {
      const ids = tableOf(world, parent).rows.map(({ id }) => id);
      for (const row of rows) if (!ids.includes(row[`${parent}_id`])) row[`${parent}_id`] = null;
    }
  }
  return { ...world, hasNoOrphans: true };
}

/** A joined table whose alias stands only where it is joined. */
const hasUnreadJoin = (text) =>
  [...text.matchAll(/left join "oracle"\."\w+" as ("\w+") on/g)].some(([, alias]) => text.split(alias).length === 3);

export const SHORTCUT_MARKS = {
  'passed keys': { test: hasUnreadJoin },
  'looked-up parents': /left join lateral \(\s*select \*/,
  'looked-up totals': /left join lateral \(\s*select [^*]/,
};

/** Queries of a few rows, and of parents' keys. */
export function shortcutShapes(random, world, base, { field, test, additive }) {
  const tables = reachable(world).filter((table) => plainPath(world, base, table));
  const parents = tables.filter((table) => pathBetween(world, base, table).length > 0);
  const ofParent = (names) => field(random.pick(parents.length > 0 ? parents : tables), random.pick(names));
  const few = () =>
    test(field(random.pick([base, ...tables]), random.pick(['id', 'amount'])), 'eq', random.pick(['1', '2']));
  return [
    () => ({
      columns: [...random.times(1, 2, () => ofParent(['kind', 'inverse', 'secret', 'owned'])), additive()],
      filters: random.times(1, 2, few),
    }),
    () => ({ columns: [field(random.pick(tables), 'owned'), additive()], filters: [few()] }),
    () => ({ columns: [ofParent(['id']), additive()], filters: random.times(0, 1, few) }),
  ];
}
