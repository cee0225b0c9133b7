// What only the database can know of a calendar is checked by the statement itself.
import { quoteLiteral } from '../../sql/print.ts';
import { type Sql, sql, text } from '../../sql/tree.ts';

/** The messages for what a statement finds wrong, by the text that it puts in its error. */
export const CALENDAR_REFUSALS = {
  'baseview: broken stretch':
    "A window needs each group of the date table's columns to be one unbroken stretch of days under the filter, and " +
    "some are not. Select the year too, or narrow the filter. To keep only some rows, use the measure's own where.",
  'baseview: overlapping stretch':
    "This ago is shorter than a period of the date table, so it would compare some of the period's days with " +
    'themselves. Count in a longer unit.',
  'baseview: flag names a stretch':
    'A flag of the date table marks one stretch of days, which a window cannot move. Filter on the time with during, ' +
    "or put the condition in the measure's own where.",
  'baseview: undeclared date table':
    'This window groups or filters by a table that has a row for each day, but the model does not say that it is a ' +
    "date table, so the window cannot move its columns. Make the date that table's key, and join to the number with " +
    '"to". Or filter on the time with during.',
  'baseview: outside the calendar':
    'This window needs periods that its calendar does not have, and there are rows in that time. Narrow the time ' +
    'filter, or extend the calendar.',
} as const;

/** In the error of a statement that was planned from an earlier state of an own calendar. The engine plans it again. */
export const CALENDAR_CHANGED = 'baseview: the calendar has changed';

type Reason = keyof typeof CALENDAR_REFUSALS | typeof CALENDAR_CHANGED;

/** True, or else an error that the engine knows. It reads a value, so that Postgres cannot raise it while planning. */
export function refusedIf(fault: Sql, reason: Reason, value: Sql): Sql {
  return sql`case when (${fault}) is not true then true else (${text(quoteLiteral(`${reason} `))} || ${value})::boolean end`;
}
