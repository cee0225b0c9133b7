// Random queries of the shapes that the planner rewrites for speed, which `randomQuery` seldom hits.
import { SHORTCUT_MARKS, shortcutShapes } from './claims.ts';
import { pathBetween, plainPath, reachable } from './world.ts';

/** What each rewrite, and each piece of composed.ts, leaves in a statement, by which a test can tell that it was reached. */
export const MARKS = {
  ...SHORTCUT_MARKS,
  'selected owners': /"_selected_/,
  'ignored filters': /"_filtered_/,
  'early having': /else true end/,
  segments: /"_candidates_/,
  'finer levels': /"finer_/,
  'sorted sequences': /"timelines_/,
  'looked-up sequences': /limit 1\) as "\w+" on true/,
  'own calendars': /the calendar has changed/,
  ranks: /rank\(\) over/,
  "a measure's records": /"records_\d+"\."?x\d+"? > 0/,
};

const field = (table, name) => ({ kind: 'field', name: `${table}_${name}` });
const measure = (table, name, args = {}) => ({ kind: 'measure', name: `${table}_${name}`, arguments: args });
const test = (subject, operator, value) => ({ kind: 'test', subject, test: { operator, value } });

/** Its groups are added up again after a segment, while one row of a parent may lie under several of the kept values. */
export function regroupedQuery(random, world) {
  const base = random.pick(world.bases);
  const tables = reachable(world).filter((table) => plainPath(world, base, table));
  const kept = field(base, random.pick(['id', 'id', 'kind']));
  const top = { by: `${base}_count`, count: random.pick([1, 10]), descending: true };
  const columns = [
    ...random.times(0, 1, () => kept),
    ...tables.map((table) => measure(table, random.pick(['count', 'sum', 'kinds']))),
  ];
  return {
    view: 'v',
    columns: columns.map((expression, index) => ({ alias: `c${index}`, expression })),
    where: { kind: 'and', filters: [] },
    keep: [{ field: kept.name, top, ...(columns.includes(kept) && { other: 'a' }) }],
  };
}

export function aimedQuery(random, world) {
  const base = random.pick(world.bases);
  const tables = reachable(world).filter((table) => plainPath(world, base, table));
  const parents = tables.filter((table) => pathBetween(world, base, table).length === 1);
  const comparison = (subject) => test(subject, random.pick(['eq', 'gt', 'lte']), random.pick(['1', '2', '5']));
  const filter = (names, from = tables) => comparison(field(random.pick(from), random.pick(names)));
  const additive = (args) => measure(base, random.pick(['count', 'sum', 'sum_of_a', 'secrets', 'mean', 'most']), args);
  const shapes = [
    ...shortcutShapes(random, world, base, { field, test, additive }),
    () => ({
      columns: [...random.times(1, 2, () => field(random.pick(tables), 'owned')), additive()],
      filters: [filter(['id', 'amount', 'secret']), ...random.times(0, 1, () => filter(['owned', 'inverse', 'id']))],
    }),
    () => {
      const grouped = random.pick(tables);
      const ignored = filter(['amount', 'secret', 'inverse', 'owned'], [base, grouped]);
      const dimensions = random.times(0, 2, () => field(grouped, random.pick(['kind', 'size', 'reversed', 'owned'])));
      return {
        columns: [...dimensions, additive(), additive({ ignoringFilters: [ignored.subject.name] })],
        filters: [ignored, ...random.times(0, 1, () => filter(['id', 'inverse']))],
      };
    },
    () => {
      const parent = random.pick(parents.length > 0 ? parents : tables);
      return {
        columns: [field(parent, 'id'), field(parent, random.pick(['kind', 'secret', 'inverse'])), additive()],
        filters: random.times(0, 1, () => filter(['amount', 'inverse'], [base])),
        having: comparison(additive()),
      };
    },
  ];
  const { columns, filters, ...rest } = random.pick(shapes)();
  return {
    view: 'v',
    columns: columns.map((expression, index) => ({ alias: `c${index}`, expression })),
    where: { kind: 'and', filters },
    ...rest,
  };
}
