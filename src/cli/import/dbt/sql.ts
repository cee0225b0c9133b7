// The SQL in a dbt project's YAML, and MetricFlow's spans of time.
import { parseExpression, rowSyntax } from '../../../sql/expression.ts';
import { splice } from '../../../sql/parse.ts';
import { identifierValue } from '../../../sql/statement.ts';
import { identifier } from '../../init/naming.ts';
import type { Entry } from '../entry.ts';

export const GRAINS = [
  'nanosecond',
  'microsecond',
  'millisecond',
  'second',
  'minute',
  'hour',
  'day',
  'week',
  'month',
  'quarter',
  'year',
];

/** One expression, on one line and without comments, so that it can be put inside another. */
export function sqlAt(entry: Entry): string {
  const written = entry.text();
  if (/\{[{%]/.test(written)) entry.refuse('its SQL holds Jinja, which only dbt can fill in');
  // A column that is named by a reserved word, such as `order`, is no expression until it is quoted.
  if (/^[A-Za-z_]\w*$/.test(written) && !/^(true|false|null|current_date)$/i.test(written))
    return identifier(written.toLowerCase());
  return splice(parseExpression(written).tokens, []).join('');
}

/** The column that some SQL merely names. */
export function columnIn(sql: string): string | undefined {
  return /^([A-Za-z_]\w*|"(?:[^"]|"")+")$/.test(sql) && !/^(true|false|null|current_date)$/i.test(sql)
    ? identifierValue(sql)
    : undefined;
}

/** The SQL with each name replaced. */
export function withNames(sql: string, replace: (name: string) => string): string {
  const parts = rowSyntax(parseExpression(sql)).map((part) => {
    if (typeof part === 'string') return part;
    return part.kind === 'name' && part.parts.length === 1 && !part.mayBeLocal
      ? replace(part.parts[0]?.value ?? '')
      : part.text;
  });
  return parts.join('');
}

export function bracketed(sql: string): string {
  return /^[\w."]+$/.test(sql) ? sql : `(${sql})`;
}

/** The start of the period that a time is in. MetricFlow reads every time in this way. */
export function truncated(sql: string, grain: string): string {
  if (grain === 'day') return `${bracketed(sql)}::date`;
  if (grain === 'nanosecond' || grain === 'microsecond') return sql;
  return `date_trunc('${grain}', ${sql})${isFiner(grain, 'day') ? '' : '::date'}`;
}

export function isFiner(grain: string, than: string): boolean {
  return GRAINS.indexOf(grain) < GRAINS.indexOf(than);
}

export function grainAt(entry: Entry, written = entry.text()): string {
  const grain = written.toLowerCase().replace(/s$/, '');
  return GRAINS.includes(grain)
    ? grain
    : entry.refuse(`"${written}" is a custom granularity; declare it under "grains" (docs/calendars.md)`);
}

/** Reads `7 days`. */
export function spanAt(entry: Entry): { readonly count: number; readonly grain: string; readonly text: string } {
  const [, count, unit = ''] =
    /^(\d{1,6})\s*(\w+)$/.exec(entry.text()) ?? entry.refuse(`"${entry.text()}" is not a span of time`);
  const grain = grainAt(entry, unit === 'd' ? 'day' : unit);
  return { count: Number(count), grain, text: `${Number(count)} ${grain}${Number(count) === 1 ? '' : 's'}` };
}
