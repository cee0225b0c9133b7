// Turns the condition of a join into the values of the child that must equal columns of the parent.
import { type Draft, oneOrList } from '../draft.ts';
import { Unmappable } from '../entry.ts';
import { type Omissions, orNothing } from '../omissions.ts';
import type { Cube, Cubes } from './cubes.ts';
import type { Link, Routes } from './routes.ts';
import { conjunctsOf, expressionAt, joined, sidesOf } from './sql.ts';
import type { Tables } from './tables.ts';

interface Context {
  readonly draft: Draft;
  readonly cubes: Cubes;
  readonly routes: Routes;
  readonly tables: Tables;
  readonly omissions: Omissions;
}

/** The child's value for each column of the parent. */
type Matches = ReadonlyMap<string, string>;

export function writeJoins(context: Context): void {
  const { draft, routes, tables, omissions } = context;
  const written = new Map<string, string>();
  for (const link of routes.links) {
    const [child, parent] = link.isUp ? [link.from, link.to] : [link.to, link.from];
    const isWritten = omissions.attempt(link, () => {
      const matches = matchesOf(link, child, parent, context);
      const [pair, meaning] = [`${child.table}.${parent.table}`, JSON.stringify([...matches].sort())];
      if ((written.get(pair) ?? meaning) !== meaning) {
        throw new Unmappable(
          'the join in the other direction has another condition; join to an alias instead (docs/model.md)',
        );
      }
      written.set(pair, meaning);
      const columns = [...matches.keys()];
      const isToKey = columns.join() === orNothing(() => tables.keyOf(parent).join());
      const join = { by: oneOrList([...matches.values()]), to: isToKey ? undefined : oneOrList(columns) };
      draft.set(['tables', child.table, 'joins', parent.table], join, link);
      if (!link.isUp) draft.set(['tables', parent.table, 'has_many', child.table], true, link);
      return true;
    });
    if (!isWritten) routes.drop(link);
  }
}

function matchesOf(link: Link, child: Cube, parent: Cube, { cubes, tables }: Context): Matches {
  // Each reference gets its cube's name, so that it means the same on either side of the join.
  const condition = expressionAt(link.entry.at('sql'), cubes.sourceOf)
    .replace(/"\{(CUBE|TABLE)\b/g, `"{${link.from.name}`)
    .replace(/"\{(\w+)\}"(?!\.)/g, `"{${link.from.name}.$1}"`);
  const targetsIn = (sql: string) => cubes.targetsIn(link.from, sql);
  // A bare column could be either cube's, as only the database knows.
  const bare = targetsIn(condition).find(
    ({ names, column, mayBeLocal }) => column && names.length === 0 && !mayBeLocal,
  );
  if (bare) throw new Unmappable(`its condition does not say whose column ${bare.column?.written} is`);
  const isOfChild = (sql: string) => targetsIn(sql).every(({ cube }) => cube !== parent);
  const ofChild = (sql: string) => tables.translate(child, sql).sql;
  const matches = new Map<string, string>();
  const guards: string[] = [];
  for (const part of conjunctsOf(condition)) {
    if (isOfChild(part)) {
      guards.push(ofChild(part));
      continue;
    }
    const sides = sidesOf(part) ?? [];
    const [value, other] = [sides.find(isOfChild), sides.find((side) => !isOfChild(side))];
    const column = other && cubes.columnIn(parent, other);
    if (!value || !column || matches.has(column)) {
      throw new Unmappable(`its condition is not one of values that equal columns of ${parent.name}`);
    }
    matches.set(column, ofChild(value));
  }
  const [first] = matches;
  if (!first) throw new Unmappable(`its condition names no column of ${parent.name}`);
  // A child that fails a condition of its own has no parent.
  if (guards.length > 0) matches.set(first[0], `case when ${joined(guards, 'and')} then ${first[1]} end`);
  return matches;
}
