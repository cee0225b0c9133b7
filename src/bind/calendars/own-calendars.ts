// The one place where binding reads rows: a table that declares `grains` is small, and its periods are needed to plan.

import { PostgresError } from 'postgres';
import type { Database } from '../../db/database.ts';
import { firstValue, run, type TextResult } from '../../db/send.ts';
import type { Model, ModelTable } from '../../model/model.ts';
import { ownGrainNamed } from '../../model/schema/grains.ts';
import { suggest } from '../../model/suggest.ts';
import type { PeriodList } from '../../query/period-lists.ts';
import type { OwnGrain } from '../../query/query.ts';
import { zoneName } from '../../query/time-zone.ts';
import { join, name, parameter, type Sql, select, sql, text } from '../../sql/tree.ts';
import type { Binder } from '../binder.ts';
import { fault, isFailure, reasonOf } from '../faults.ts';
import type { Generation } from '../generation.ts';
import type { PhysicalTable } from '../tables/physical-table.ts';
import { dayColumnOf } from './date-tables.ts';
import { type CalendarFault, MAX_CALENDAR_DAYS, periodsIn } from './periods.ts';

export interface CalendarSource {
  readonly from: Sql;
  /** The day, and then the column of each grain. */
  readonly columns: readonly string[];
}

export interface OwnCalendar {
  readonly table: string;
  readonly grains: readonly OwnGrain[];
  /** Missing while there is nothing to read. */
  readonly source: CalendarSource | undefined;
  /** Of the rows that `periods` or `fault` came from. */
  readonly digest: string | undefined;
  readonly periods: ReadonlyMap<OwnGrain, PeriodList>;
  readonly fault: CalendarFault | undefined;
}

/** Binding must not wait long for a table that is being altered. */
const LOCK_TIMEOUT = '2s';

function daysOf({ columns }: CalendarSource): Sql[] {
  return columns.map((column) => sql`${name('calendar', column)}::date`);
}

/** An aggregate over the source that changes with any of its days. */
export function digestOf(source: CalendarSource): Sql {
  return sql`concat(sum(hashint8extended(hash_array_extended(array[${join(daysOf(source))}], 0), 0)))`;
}

/** Reads in one snapshot, under the settings of a query. A view may depend on the time zone. */
async function reading<Result>(
  model: Model,
  database: Database,
  read: (tx: Parameters<typeof run>[0]) => Promise<Result>,
): Promise<Result | PostgresError> {
  const { time_zone, query_timeout } = model.settings;
  const settings = {
    TimeZone: zoneName(time_zone),
    DateStyle: 'ISO',
    lock_timeout: LOCK_TIMEOUT,
    statement_timeout: String(Math.ceil(query_timeout)),
  };
  const applied = Object.entries(settings).map(
    ([setting, value]) => sql`set_config(${parameter(setting, 'text')}, ${parameter(value, 'text')}, true)`,
  );
  try {
    return (await database.sql.begin('isolation level repeatable read read only', async (tx) => {
      await run(tx, select({ columns: applied }));
      return read(tx);
    })) as Result;
  } catch (error) {
    if (error instanceof PostgresError) return error;
    throw error;
  }
}

function digestQuery(source: CalendarSource): Sql {
  return select({ columns: [digestOf(source)], from: source.from });
}

export function readOwnCalendars(binder: Binder, database: Database): Promise<OwnCalendar[]> {
  const tables = [...binder.model.tables.values()].filter(({ config }) => config.grains.size > 0);
  return Promise.all(tables.map((table) => readCalendar(binder, table, database)));
}

async function readCalendar(
  binder: Binder,
  { name: table, config }: ModelTable,
  database: Database,
): Promise<OwnCalendar> {
  const { model, report, outlines } = binder;
  const at = ['tables', table, 'grains'];
  const grains = [...config.grains.keys()].map(ownGrainNamed);
  const unread = { table, grains, source: undefined, digest: undefined, periods: new Map() };
  const source = await report.attempt(() => {
    const physical = outlines.get(table)?.physical;
    if (!physical || isFailure(physical)) throw physical;
    if (physical.unbuilt) throw physical.unbuilt;
    return sourceOf(table, physical, config.grains);
  });
  if (isFailure(source)) return { ...unread, fault: { summary: 'is not ready', detail: reasonOf(source) } };

  const found = await reading(model, database, async (tx): Promise<[string | undefined, TextResult]> => {
    const rows = select({
      columns: daysOf(source),
      from: source.from,
      orderBy: [text('1')],
      limit: text(`${MAX_CALENDAR_DAYS + 1}`),
    });
    return [await firstValue(tx, digestQuery(source)), await run(tx, rows)];
  });
  const [digest, outcome] =
    found instanceof PostgresError
      ? [undefined, { summary: 'cannot be read', detail: found.message }]
      : [found[0], periodsIn(found[1], source.columns)];
  if (Array.isArray(outcome)) {
    return {
      ...unread,
      source,
      digest,
      periods: new Map(grains.map((grain, index) => [grain, outcome[index] ?? []])),
      fault: undefined,
    };
  }
  // The rows may be mended at any time, so the model is served meanwhile, without these grains.
  const message = `The calendar "${table}" ${outcome.summary}: ${outcome.detail}`;
  report.add({ at, within: 'key', warning: true, failsCheck: true, message });
  return { ...unread, source, digest, fault: outcome };
}

function sourceOf(table: string, physical: PhysicalTable, grains: ReadonlyMap<string, string>): CalendarSource {
  const at = ['tables', table, 'grains'];
  for (const [grain, column] of grains) {
    const kind = physical.columns.get(column)?.kind;
    const place = { at: [...at, grain] };
    if (!kind)
      throw (
        physical.awaits?.(column) ??
        fault(place, `Table "${table}" has no column "${column}"`, suggest(column, physical.columns.keys()))
      );
    if (kind !== 'date' && kind !== 'timestamp') {
      throw fault(
        place,
        `A grain's column holds the first day of each period, and "${column}" is not a date`,
        'Add such a column, for example in a table with "sql".',
      );
    }
  }
  const day = dayColumnOf(physical, [...grains.values()]);
  if (!day)
    throw fault(
      { at, within: 'key' },
      'A table with "grains" needs a row for each day, and a key that is that date',
      'Name the column with "key".',
    );
  return { from: sql`${physical.source} as calendar`, columns: [day, ...grains.values()] };
}

/** False once the rows of some calendar have changed. One that cannot be read just now is taken to be as it was. */
export async function areCalendarsCurrent({ model, calendars }: Generation, database: Database): Promise<boolean> {
  for (const { source, digest } of calendars) {
    const present = source && (await reading(model, database, (tx) => firstValue(tx, digestQuery(source))));
    if (typeof present === 'string' && present !== digest) return false;
  }
  return true;
}
