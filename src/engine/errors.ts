import { PostgresError } from 'postgres';
import { CALENDAR_CHANGED, CALENDAR_REFUSALS } from '../plan/calendars/refusals.ts';
import { tooManyPeriods } from '../plan/logical/axis.ts';
import { TOO_MANY_PERIODS } from '../plan/plan.ts';
import { BaseviewError, badQuery, type ErrorCode } from '../query/errors.ts';

/** By SQLSTATE or its class; the first match wins. The messages hold nothing from the database, whose text may quote a hidden value. */
const BY_SQLSTATE: readonly (readonly [RegExp, ErrorCode, string])[] = [
  [/^22012/, 'BAD_QUERY', 'The query divides by zero.'],
  [/^2200[789]/, 'BAD_QUERY', 'A date or time in the query is not valid, or is out of range.'],
  [/^22003/, 'BAD_QUERY', "A number in the query, or one that it computes, is out of range for its field's type."],
  [/^22/, 'BAD_QUERY', "A value in the query does not fit its field's type, or a formula failed on the data."],
  [/^21/, 'BAD_QUERY', "A subquery in one of the query's fields gave more than one row."],
  [/^42501/, 'UNAVAILABLE', "Baseview's database role may not read a table that this query needs. Ask an admin."],
  [/^(42P01|42703|3F000)/, 'UNAVAILABLE', 'A table or column that this query needs is missing. Ask an admin.'],
  [/^42/, 'BAD_QUERY', 'The database cannot apply an operator, function or grouping in this query to these types.'],
  [
    /^0A/,
    'BAD_QUERY',
    'The database does not support something in this query, such as a join that is not co-located on Citus.',
  ],
  [/^54/, 'BAD_QUERY', 'The query is too complex for the database. Ask for fewer fields or conditions.'],
  [/^53/, 'OVERLOADED', 'The database is out of connections, memory or disk space. Try again shortly.'],
  [/^(57014|55P03)/, 'TIMEOUT', 'The database cancelled the query. Narrow it with a filter, or try again.'],
];

const ENDLESS =
  'Some rows have an infinite time, so this window or fill has no first or last period. Give the time filter both ends.';
const UNREACHABLE = 'The database could not answer. Try again shortly.';

export const MAX_RESPONSE_CHARACTERS = 256 * 2 ** 20;
export const MAX_COMPOSED_BYTES = 128 * 2 ** 20;
export const TOO_MANY_BYTES = 'too many bytes in the result: ';

/** The catalog changed under a query, which is therefore started again. A caller sees this only if that keeps happening. */
export class CatalogChanged extends BaseviewError {
  constructor() {
    super('UNAVAILABLE', 'The tables that this query needs keep being altered. Try again shortly.');
  }
}

export function timedOut(limitMs: number): BaseviewError {
  return new BaseviewError(
    'TIMEOUT',
    `The query ran for more than ${limitMs / 1000} seconds (settings.query_timeout). Narrow it with a filter.`,
  );
}

export function cancelled(): BaseviewError {
  return new BaseviewError('TIMEOUT', 'The query was cancelled.');
}

export function tooLarge(maxRows: number): BaseviewError {
  return new BaseviewError(
    'RESULT_TOO_LARGE',
    `The result has more than ${maxRows} rows. Ask for a page with limit and offset, or use the export, which has no such bound.`,
  );
}

export function responseTooLarge(): BaseviewError {
  const megabytes = MAX_RESPONSE_CHARACTERS / 2 ** 20;
  return new BaseviewError(
    'RESULT_TOO_LARGE',
    `The response would pass ${megabytes} MB. Use "limit", or POST /export.`,
  );
}

/** Citus gives some of its refusals the code of an internal error. */
function sqlStateOf({ code, message }: PostgresError): string {
  return code === 'XX000' && message.includes('not supported') ? '0A000' : code;
}

export function asBaseviewError(error: unknown): BaseviewError {
  if (error instanceof BaseviewError) return error;
  if (error instanceof PostgresError && error.message.includes(TOO_MANY_BYTES)) {
    const message = `The result is larger than ${MAX_COMPOSED_BYTES / 2 ** 20} MB. Select fewer rows or columns.`;
    return new BaseviewError('RESULT_TOO_LARGE', message);
  }
  if (error instanceof PostgresError && error.message.includes(TOO_MANY_PERIODS)) {
    return badQuery(error.message.includes('infinity') ? ENDLESS : tooManyPeriods('This window or fill'));
  }
  if (isCalendarChanged(error)) return new BaseviewError('UNAVAILABLE', 'The calendar is changing. Try again shortly.');
  for (const [mark, message] of Object.entries(CALENDAR_REFUSALS)) {
    if (error instanceof PostgresError && error.message.includes(mark)) return badQuery(message);
  }
  const details = { adminDetail: error instanceof Error ? error.message : String(error), cause: error };
  const match = error instanceof PostgresError && BY_SQLSTATE.find(([pattern]) => pattern.test(sqlStateOf(error)));
  return match
    ? new BaseviewError(match[1], match[2], details)
    : new BaseviewError('UNAVAILABLE', UNREACHABLE, details);
}

function isCalendarChanged(error: unknown): boolean {
  return error instanceof PostgresError && error.message.includes(CALENDAR_CHANGED);
}

/** The statement may have been written for columns, types or a calendar that have since changed. */
export function suggestsStaleModel(error: unknown): boolean {
  if (error instanceof BaseviewError) return error.code === 'UNAVAILABLE';
  return isCalendarChanged(error) || (error instanceof PostgresError && /^(42|0A000|3F000)/.test(error.code));
}

/** What is remembered of the catalog, such as the tables to lock, may be out of date. */
export function namesMissingRelation(error: unknown): boolean {
  return error instanceof PostgresError && /^(42P01|3F000|42501|42809)/.test(error.code);
}

/** A deadlock with DDL, a conflict with a standby's replay or a lost connection: reading again is safe, and likely to work. */
export function isTransient(error: unknown): boolean {
  const code = error instanceof Error && 'code' in error ? String(error.code) : '';
  return /^(40|57P01|08006|CONNECTION_CLOSED|ECONNRESET|EPIPE)/.test(code);
}
