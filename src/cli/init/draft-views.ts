import { RESERVED_FIELDS, RESERVED_VIEWS, typePrefix } from '../../bind/views/api-names.ts';
import type { SurveyedColumn } from '../../db/catalog/survey.ts';
import { type GraphNode, JoinGraph, type Path } from '../../model/graph.ts';
import { isTimeKind } from '../../query/data-type.ts';
import { PART_SUFFIX } from '../../query/input/filters.ts';
import { descriptiveColumns, isKnownByLabel, isServable, labelColumn, refersElsewhere, stemOf } from './columns.ts';
import { type DraftJoin, type DraftTable, isAlias, joinsAfter } from './draft-tables.ts';
import { entityOf, identifier, Names } from './naming.ts';

export interface DraftView {
  readonly name: string;
  readonly time?: string;
  readonly dimensions: ReadonlyMap<string, string | { readonly sql: string; readonly label: string }>;
  readonly measures: ReadonlyMap<string, string>;
}

/** Paths multiply where many tables share a parent, so a table that has been met is met again only this near and often. */
const FURTHEST_AGAIN = 4;
const MOST_AGAIN = 15;

/** A table as a base reaches it. */
interface Stop {
  readonly path: Path;
  readonly table: DraftTable;
  /** It gives only the column that names a row, and not all that describe one. */
  readonly isBrief: boolean;
}

/** A view for each table that has joins, and for each that no view would otherwise show. */
export function draftViews(tables: readonly DraftTable[]): Map<DraftTable, DraftView> {
  const namesOf = (list: readonly { name: string }[]): string[] => list.map(({ name }) => name);
  const nodes = new Map<string, GraphNode>();
  for (const { name, joins, bridges } of tables) {
    nodes.set(name, { parents: namesOf(joins), hasMany: namesOf(bridges) });
    for (const alias of joins.filter(isAlias)) nodes.set(alias.name, { parents: namesOf(alias.onward), hasMany: [] });
  }
  const graph = new JoinGraph(nodes);
  const parents = new Set(tables.flatMap(({ joins }) => joins.map(({ parent }) => parent)));
  const names = new Names(RESERVED_VIEWS, typePrefix);
  const bases = tables.filter((table) => table.joins.length > 0 || !parents.has(table));
  return new Map(bases.map((base) => [base, draftView(base, names.take(base.name, `${base.name}_view`), graph)]));
}

/**
 * Every ancestor by its shortest path. A longer one may mean something else, as a store's city is not its customer's, and
 * gives a name. One that goes on from a table which the base also joins itself is taken to repeat the shorter.
 */
function ancestorsOf(base: DraftTable): Stop[] {
  const stops: Stop[] = [];
  const met = new Set<string>();
  const queue = base.joins.map((join): { join: DraftJoin; path: Path } => ({ join, path: [join.name] }));
  for (const { join, path } of queue) {
    const isBrief = met.has(join.name);
    const isRepeat = isBrief && base.joins.some(({ name }) => name === join.name);
    const isOneTooMany =
      isBrief && (path.length > FURTHEST_AGAIN || stops.filter((stop) => stop.isBrief).length >= MOST_AGAIN);
    if (isOneTooMany) continue;
    met.add(join.name);
    stops.push({ path, table: join.parent, isBrief });
    if (!isRepeat) queue.push(...joinsAfter(join).map((next) => ({ join: next, path: [...path, next.name] })));
  }
  return stops;
}

/** What the base and its ancestors are paired with, such as a film's categories. */
function acrossBridges(base: DraftTable, ancestors: readonly Stop[]): Stop[] {
  const reached = new Set(ancestors.map(({ table }) => table));
  const starts = ancestors.filter(({ path, table, isBrief }) => !isBrief && path.at(-1) === table.name);
  return [{ path: [], table: base }, ...starts].flatMap(({ path, table }) =>
    table.bridges
      .filter((bridge) => bridge !== base && !reached.has(bridge))
      .flatMap((bridge) =>
        bridge.joins
          .filter(
            (join) =>
              (isAlias(join) || join.parent !== table) &&
              (table === base || (join.parent !== base && !reached.has(join.parent))),
          )
          .map(({ name, parent }) => ({ path: [...path, bridge.name, name], table: parent, isBrief: true })),
      ),
  );
}

/** A parent that has no label is known by its key, which the base may have already. */
function columnsAt({ path, table: { surveyed }, isBrief }: Stop): Set<SurveyedColumn> {
  const isInBase = ({ name }: SurveyedColumn): boolean =>
    path.length === 1 && !isKnownByLabel(surveyed) && surveyed.primaryKey.join() === name;
  const described = isBrief ? [] : descriptiveColumns(surveyed).filter((column) => !isInBase(column));
  const needsKey = path.length > 1 && !isBrief && !isKnownByLabel(surveyed);
  const key = surveyed.columns.filter(
    (column) => needsKey && surveyed.primaryKey.join() === column.name && isServable(column),
  );
  return new Set([labelColumn(surveyed) ?? [], described, key].flat());
}

/** As few of a path's last steps as make it the only one. */
function spelled(graph: JoinGraph, base: string, path: Path): string[] {
  const isOnlyPath = (table: string, index: number) =>
    JSON.stringify(graph.reach(base, table)?.paths) === JSON.stringify([path.slice(0, index + 1)]);
  return [base, ...path].slice(path.findLastIndex(isOnlyPath) + 1);
}

/** A name that stands alone needs no quotes for being a reserved word. */
function reference(qualifiers: readonly string[], field: string): string {
  const parts = [...qualifiers, field];
  return (/^[a-z_][a-z\d_]*$/.test(field) ? parts : parts.map(identifier)).join('.');
}

/** `customer_city` if it is free, and else the whole way there: `customer_address_city`. */
function fieldNames(roles: readonly string[], column: string): string[] {
  const last = roles.at(-1) ?? '';
  const way = roles.slice(0, -1);
  return [way.slice(0, 1), way].map((steps) => [...steps, withRole(last, column)].join('_'));
}

/** No word is said twice: a `manager_staff` has a `manager_staff_id`, and the date of an `order_date` is just that. */
function withRole(role: string, column: string): string {
  if (column === role || column.startsWith(`${role}_`)) return column;
  if (/(^|_)date$/.test(role) && /^(full_|calendar_)?date(_day)?$/.test(column)) return role;
  return `${role}_${column.replace(new RegExp(`^${role.split('_').at(-1)}_`), '')}`;
}

function draftView(base: DraftTable, name: string, graph: JoinGraph): DraftView {
  const names = new Names(RESERVED_FIELDS);
  const dimensions = new Map<string, string | { sql: string; label: string }>();
  const times: string[] = [];
  const add = (qualifiers: string[], column: SurveyedColumn, ...wishes: string[]): void => {
    const field = names.take(...wishes.map((wish) => (wish.endsWith(PART_SUFFIX) ? `${wish}_value` : wish)));
    const sql = reference(qualifiers, column.name);
    // A field's name can hold only ASCII, so any other name lives on as its label.
    dimensions.set(field, /\P{ASCII}/u.test(column.name) ? { sql, label: column.name } : sql);
    if (isTimeKind(column.type.kind) && qualifiers.length === 1 && !/birth|dob|update|modif|delet/.test(field))
      times.push(field);
  };
  const measures = new Map(
    [...base.measures.keys()].map((measure) => [names.take(measure), reference([base.name], measure)]),
  );
  const { surveyed } = base;
  for (const column of surveyed.columns.filter(isServable)) {
    const plain = stemOf(column, surveyed);
    const isRedundant =
      refersElsewhere(surveyed, column) &&
      !isTimeKind(column.type.kind) &&
      base.joins.some((join) => join.foreignKey.columns.includes(column.name) && isKnownByLabel(join.parent.surveyed));
    if (!isRedundant) add([base.name], column, plain, `${entityOf(base.name)}_${plain}`);
  }
  const ancestors = ancestorsOf(base);
  for (const stop of [...ancestors, ...acrossBridges(base, ancestors)]) {
    const qualifiers = spelled(graph, base.name, stop.path);
    const roles = (qualifiers[0] === base.name ? qualifiers.slice(1) : qualifiers).map(entityOf);
    for (const column of columnsAt(stop)) {
      const stem = stemOf(column, stop.table.surveyed);
      // A mart often repeats its parent's column under the same name.
      add(qualifiers, column, ...fieldNames(roles, stem), `${qualifiers.at(-1)}_${stem}`);
    }
  }
  return { name, time: times[0], dimensions, measures };
}
