import type { ForeignKey, SurveyedTable } from '../../db/catalog/survey.ts';
import { isNumberKind } from '../../query/data-type.ts';
import { measuresOf, refersElsewhere } from './columns.ts';
import { entityOf, Names, plainName } from './naming.ts';

export interface DraftJoin {
  /** The parent's name or, for a second role, an alias of it. */
  readonly name: string;
  readonly parent: DraftTable;
  readonly foreignKey: ForeignKey;
  /** For an alias, those of the parent's joins that it has too. */
  readonly onward: DraftJoin[];
}

export interface DraftTable {
  readonly name: string;
  readonly surveyed: SurveyedTable;
  readonly joins: DraftJoin[];
  readonly bridges: DraftTable[];
  readonly measures: ReadonlyMap<string, string>;
}

export const isAlias = (join: DraftJoin): boolean => join.name !== join.parent.name;

/** The joins that go on from where this one leads. */
export const joinsAfter = (join: DraftJoin): DraftJoin[] => (isAlias(join) ? join.onward : join.parent.joins);

/** Names the tables, and turns their foreign keys into joins that have no cycle and lead to no parent twice. */
export function draftTables(surveyed: readonly SurveyedTable[]): DraftTable[] {
  // In a profile's rules, `claims` is the caller's token.
  const names = new Names(['claims']);
  const tables = surveyed.map((table): DraftTable => {
    const plain = plainName(table.name, 'table');
    const name = names.take(plain, plainName(`${table.schema}_${plain}`, 'table'));
    return { name, surveyed: table, joins: [], bridges: [], measures: measuresOf(table, name) };
  });
  const byRelation = new Map(tables.map((table) => [table.surveyed.from, table]));
  const links = tables.flatMap((child) =>
    [...new Map(child.surveyed.foreignKeys.map((key) => [JSON.stringify(key), key])).values()].flatMap((foreignKey) => {
      const parent = byRelation.get(foreignKey.parent);
      const isReadable = (table: DraftTable, columns: readonly string[]) =>
        columns.every((name) => table.surveyed.columns.some((column) => column.name === name));
      return parent && isReadable(child, foreignKey.columns) && isReadable(parent, foreignKey.parentColumns)
        ? { child, parent, foreignKey }
        : [];
    }),
  );
  // Where keys form a cycle, the optional one is the way back.
  const isOptional = ({ child, foreignKey }: (typeof links)[number]) =>
    Number(child.surveyed.columns.some(({ name, notNull }) => foreignKey.columns.includes(name) && !notNull));
  for (const { child, parent, foreignKey } of links.sort((a, b) => isOptional(a) - isOptional(b))) {
    const role = roleOf(foreignKey, parent);
    const isOnly = child.surveyed.foreignKeys.every(
      (other) => other.parent !== foreignKey.parent || other.columns.join() === foreignKey.columns.join(),
    );
    const isFirst = !child.joins.some(({ name }) => name === parent.name);
    const isMain = isFirst && (isOnly || role === entityOf(parent.name)) && !reaches(parent, child);
    child.joins.push({
      name: isMain ? parent.name : names.take(role, `${entityOf(child.name)}_${role}`),
      parent,
      foreignKey,
      onward: [],
    });
  }
  // A shipping address has a city as any address does. An alias takes each join that does not lead back to it.
  for (const alias of tables.flatMap(({ joins }) => joins.filter(isAlias))) {
    for (const join of alias.parent.joins) if (!isAlias(join) && !leadsTo(join, alias)) alias.onward.push(join);
  }
  for (const bridge of tables.filter(isBridge))
    for (const join of bridge.joins) if (!isAlias(join)) join.parent.bridges.push(bridge);
  return tables;
}

/** `ship_country_id` plays the role `ship_country`. */
function roleOf({ columns }: ForeignKey, parent: DraftTable): string {
  const role = plainName(columns.at(-1) ?? '', 'other').replace(/(^|_)(id|key|code|fk|sk|no|uuid)$/, '');
  return role || entityOf(parent.name);
}

function reaches(from: DraftTable, to: DraftTable): boolean {
  const reached = new Set([from]);
  for (const table of reached) for (const join of table.joins) if (!isAlias(join)) reached.add(join.parent);
  return reached.has(to);
}

function leadsTo(start: DraftJoin, end: DraftJoin): boolean {
  const reached = new Set([start]);
  for (const join of reached) for (const next of joinsAfter(join)) reached.add(next);
  return reached.has(end);
}

/** A table that only pairs the rows of two others. */
function isBridge({ joins, surveyed }: DraftTable): boolean {
  const paired = joins.flatMap(({ foreignKey }) => foreignKey.columns);
  const others = surveyed.columns.filter(
    (column) => !refersElsewhere(surveyed, column) && !surveyed.primaryKey.includes(column.name),
  );
  const isUniquePair = surveyed.unique.some(
    (set) => set.length === new Set(paired).size && set.every((column) => paired.includes(column)),
  );
  return (
    joins.length === 2 &&
    (others.length === 0 || (isUniquePair && others.filter(({ type }) => isNumberKind(type.kind)).length < 2))
  );
}
