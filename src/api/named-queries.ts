// The model's top-level `queries`.
import { type Access, accessFor } from '../access/access.ts';
import { ADMIN } from '../access/caller.ts';
import { HiddenFields } from '../access/hidden.ts';
import type { Generation } from '../bind/generation.ts';
import { checkViewExists, isLeftOut, type Problem } from '../model/model.ts';
import type { QueryConfig, QueryTest } from '../model/schema/queries.ts';
import { suggest, unknownName } from '../model/suggest.ts';
import type { Plan } from '../plan/plan.ts';
import { planQuery } from '../plan/planner.ts';
import { BaseviewError } from '../query/errors.ts';
import type { Query } from '../query/query.ts';
import { expressionsInQuery, fieldsIn, fieldsInFilter } from '../query/walk.ts';
import { readQuery } from './read-query.ts';

export interface PlannedInput {
  readonly query: Query;
  readonly plan: Plan;
}

/** Plans the arguments of the API's `query`, or gives the reason why the caller cannot ask that. */
export function planInput(input: object, access: Access, now?: number): PlannedInput | BaseviewError {
  try {
    const query = readQuery(input, access.views);
    return { query, plan: planQuery(query, access, { now }) };
  } catch (error) {
    if (error instanceof BaseviewError) return error;
    throw error;
  }
}

/** The saved queries that a caller can run. One that is tested on made-up rows, or as someone else, is no example. */
export function queriesFor(access: Access, view?: string): [string, QueryConfig][] {
  return [...access.generation.model.queries].filter(([, { input, test }]) => {
    if ((view !== undefined && input.view !== view) || test?.given.size || test?.as) return false;
    const planned = planInput(input, access);
    return !(planned instanceof BaseviewError) && !testsMaskedField(planned.query, access);
  });
}

/** The operand of such a test is a real value, which the mask is there to withhold. */
function testsMaskedField(query: Query, { generation, role, isAdmin }: Access): boolean {
  const view = generation.views.get(query.view);
  if (isAdmin || !view) return false;
  const masked = [...role.profilesFor(view.name, []), ...role.always].flatMap(({ masks }) =>
    [...masks].flatMap(([table, fields]) => [...fields.keys()].map((name) => ({ table, name }))),
  );
  if (masked.length === 0) return false;
  const inArguments = expressionsInQuery(query).flatMap((each) =>
    'arguments' in each ? fieldsInFilter(each.arguments?.where) : [],
  );
  const inCell = (query.cell ?? []).flatMap(({ dimension }) => fieldsIn(dimension));
  const tested = [...fieldsInFilter(query.where), ...inArguments, ...inCell];
  return new HiddenFields(generation, masked).inView(view).some((name) => tested.includes(name));
}

/** A server only leaves a faulty saved query out of its catalog, so these are for `check`. */
export function checkQueries(generation: Generation): Problem[] {
  const { model } = generation;
  return [...model.queries].flatMap(([name, { input, test }]): Problem[] => {
    const at = ['queries', name];
    if (!generation.views.has(input.view)) return checkViewExists(model, input.view, [...at, 'view']);
    const planned = planInput(input, accessFor(generation, ADMIN));
    if (planned instanceof BaseviewError) {
      // A view that cannot answer has a report of its own.
      return planned.code === 'UNAVAILABLE' ? [] : [{ at, within: 'key', message: planned.message }];
    }
    if (!test) return [];
    const aliases = planned.query.columns.map(({ alias }) => alias);
    return [
      ...checkExpected(test, aliases, at),
      ...checkGiven(test, generation, at),
      ...checkProfiles(test, generation, at),
    ];
  });
}

function checkExpected({ expect }: QueryTest, aliases: readonly string[], at: Problem['at']): Problem[] {
  return expect.flatMap((row, index): Problem[] => {
    const isWhole =
      Object.keys(row).length === aliases.length &&
      (Array.isArray(row) || aliases.every((alias) => Object.hasOwn(row, alias)));
    const message = `An expected row needs one value for each column: ${aliases.join(', ')}`;
    return isWhole ? [] : [{ at: [...at, 'expect', index], message }];
  });
}

function checkGiven({ given }: QueryTest, { tables, model }: Generation, at: Problem['at']): Problem[] {
  return [...given].flatMap(([name, rows]): Problem[] => {
    const place = { at: [...at, 'given', name], within: 'key' } as const;
    const table = tables.get(name);
    if (!table) {
      const isKnown = model.tables.has(name) || isLeftOut(model, ['tables', name]);
      return isKnown ? [] : [{ ...place, ...unknownName('table', name, tables.keys()) }];
    }
    if (table.aliasOf)
      return [{ ...place, message: `"${name}" is an alias`, hint: `Give the rows of "${table.aliasOf}".` }];
    if (table.isCalendar) return [{ ...place, message: `"${name}" is a calendar, which makes its own rows` }];
    return rows.flatMap((row, index) =>
      Object.keys(row)
        .filter((column) => !table.columns.has(column))
        .map((column) => ({
          ...place,
          at: [...place.at, index, column],
          message: `Table "${name}" has no column "${column}"`,
          hint: suggest(column, table.columns.keys()),
        })),
    );
  });
}

function checkProfiles({ as = [] }: QueryTest, { model }: Generation, at: Problem['at']): Problem[] {
  return as
    .filter((name) => !model.profiles.has(name) && !isLeftOut(model, ['profiles', name]))
    .map((name) => ({ at: [...at, 'as'], ...unknownName('profile', name, model.profiles.keys()) }));
}
