// A plan holds the periods of the own calendars that it uses as constants, as they were when the model was bound. That
// lets indexes and rollups serve it. Its statement then verifies that the calendar's table still holds the same.
import { abilityOf } from '../../access/ability.ts';
import type { Access } from '../../access/access.ts';
import { digestOf, type OwnCalendar } from '../../bind/calendars/own-calendars.ts';
import type { Generation, Profile } from '../../bind/generation.ts';
import { didYouMean } from '../../model/suggest.ts';
import { BaseviewError, badQuery } from '../../query/errors.ts';
import type { OwnGrains } from '../../query/periods.ts';
import { GRAINS, type OwnGrain } from '../../query/query.ts';
import { parameter, select, sql } from '../../sql/tree.ts';
import type { Context } from '../context.ts';
import { CALENDAR_CHANGED, refusedIf } from './refusals.ts';

function calendarOf(grain: string, { calendars }: Generation): OwnCalendar | undefined {
  return calendars.find(({ grains }) => grains.some((each) => each === grain));
}

/** Periods show all of a calendar, so a profile may use them only if it has no rule, mask or hide on what they are made of. */
function seesWhole({ table, source }: OwnCalendar, profile: Profile, generation: Generation): boolean {
  const ability = abilityOf(generation, profile);
  const bound = generation.tables.get(table);
  const isShown = (column: string): boolean =>
    ability.canReadTableField(table, column) && ability.masksOn(table, column).length === 0;
  return !bound || (!ability.restricts(bound) && (source?.columns ?? []).every(isShown));
}

function mayUse(calendar: OwnCalendar, anyOf: readonly Profile[], { role, generation }: Access): boolean {
  const sees = (profile: Profile): boolean => seesWhole(calendar, profile, generation);
  return anyOf.some(sees) && role.always.every(sees);
}

/** The calendars that the caller may use in some view, whether or not their rows are sound just now. */
function visibleCalendars(access: Access): OwnCalendar[] {
  const { generation, views, role } = access;
  if (generation.calendars.length === 0) return [];
  const profiles = [...new Set([...views.keys()].flatMap((view) => role.profilesFor(view, [])))];
  return generation.calendars.filter((calendar) => mayUse(calendar, profiles, access));
}

export function visibleGrains(access: Access): OwnGrain[] {
  return visibleCalendars(access).flatMap(({ grains }) => grains);
}

export function usableCalendars(access: Access): OwnCalendar[] {
  return visibleCalendars(access).filter(({ fault }) => !fault);
}

export function mayUseGrain(grain: OwnGrain, { generation, grant }: Context): boolean {
  const calendar = calendarOf(grain, generation);
  return calendar !== undefined && mayUse(calendar, grant.anyOf, grant.access);
}

export function ownGrainsFor(context: Context): OwnGrains {
  const { generation } = context;
  return {
    periodsOf: (grain) => calendarOf(grain, generation)?.periods.get(grain) ?? [],
    siblingsOf: (grain) => calendarOf(grain, generation)?.grains ?? [],
    has: (name): name is OwnGrain => calendarOf(name, generation) !== undefined,
    require: (grain) => requireGrain(grain, context),
  };
}

function requireGrain(grain: OwnGrain, context: Context): void {
  const { generation, grant, conditions } = context;
  const calendar = calendarOf(grain, generation);
  if (!calendar) {
    const known = [...GRAINS, ...visibleGrains(grant.access)];
    throw badQuery(
      `There is no grain or unit "${grain}". ${didYouMean(grain, known) ?? `Use one of: ${known.join(', ')}.`}`,
    );
  }
  const { table, source, digest, fault } = calendar;
  const key = `calendar ${table}`;
  if (conditions.has(key)) return;
  if (!mayUse(calendar, grant.anyOf, grant.access)) {
    throw new BaseviewError(
      'FORBIDDEN',
      `${grain} needs the whole of its calendar, and your profile hides some of it.`,
    );
  }
  if (fault || !source || digest === undefined) {
    throw new BaseviewError('UNAVAILABLE', `${grain} cannot be used, because its calendar ${fault?.summary}.`, {
      adminDetail: fault?.detail,
    });
  }
  const present = digestOf(source);
  const check = refusedIf(sql`${present} <> ${parameter(digest, 'text')}`, CALENDAR_CHANGED, sql`count(*)`);
  context.tablesRead.add(context.table(table).modelTable);
  conditions.set(key, sql`(${select({ columns: [check], from: source.from })})`);
}
