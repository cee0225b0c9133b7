import type { Cell, Column, Pin } from '../api/answer.ts';
import { type Calendar, isNumber, isTime } from '../api/catalog.ts';
import { addDays, nextPeriod, ownGrainOf } from './periods.ts';

export type Formatter = (cell: Cell) => string;

export const NO_VALUE = '—';

/** The studio is in English, and its numbers follow suit so that they match filters and exports. */
const LOCALE = 'en-US';
const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];
const WEEKDAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];
const CURRENCIES = new Set(Intl.supportedValuesOf('currency'));
const MOST_DECIMALS = 4;

export function sentenceCase(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1).toLowerCase().replaceAll(/_+/g, ' ');
}

export function formatCount(count: number | null, noun?: string): string {
  if (count === null) return NO_VALUE;
  const digits = count.toLocaleString(LOCALE);
  return noun ? `${digits} ${noun}${count === 1 ? '' : 's'}` : digits;
}

export function formatDuration(milliseconds: number): string {
  if (Math.abs(milliseconds) < 1000) return `${Number(milliseconds.toPrecision(3))} ms`;
  const seconds = Math.abs(milliseconds) / 1000;
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  const whole = Math.round(seconds);
  const parts = [
    [Math.floor(whole / 86_400), 'd'],
    [Math.floor(whole / 3600) % 24, 'h'],
    [Math.floor(whole / 60) % 60, 'min'],
    [whole % 60, 's'],
  ].filter(([count]) => count);
  return (milliseconds < 0 ? '-' : '') + parts.flat().join(' ');
}

function styleOf(format: string | null): Intl.NumberFormatOptions | undefined {
  const currency = format === 'currency' ? 'USD' : format?.replace(/^currency:\s*/, '').toUpperCase();
  if (currency && CURRENCIES.has(currency)) return { style: 'currency', currency };
  if (format === 'percent') return { style: 'percent', minimumFractionDigits: 1, maximumFractionDigits: 1 };
  return format === 'integer' ? { maximumFractionDigits: 0 } : undefined;
}

/** Intl reads a string as an exact decimal, so nothing passes through a double. */
function exactly(options: Intl.NumberFormatOptions): (digits: string) => string {
  const format = new Intl.NumberFormat(LOCALE, { signDisplay: 'negative', ...options });
  return (digits) => format.format(digits as Intl.StringNumericLiteral);
}

const BY_DECIMALS = Array.from({ length: MOST_DECIMALS + 1 }, (_, decimals) =>
  exactly({ minimumFractionDigits: decimals, maximumFractionDigits: decimals }),
);
const tiny = exactly({ maximumSignificantDigits: 3 });

/** Keeps the value's own decimals, up to a few, and never shows a small number as zero. */
function plainNumber(digits: string): string {
  const size = Math.abs(Number(digits));
  if (size > 0 && size < 0.01) return tiny(digits);
  const decimals = digits.includes('e') ? 0 : (digits.split('.')[1]?.length ?? 0);
  return BY_DECIMALS[Math.min(decimals, MOST_DECIMALS)]?.(digits) ?? digits;
}

function numberFormatter({ format, isMeasure, part }: Column): (digits: string) => string {
  const names = part === 'MONTH' ? MONTHS : part === 'DAY_OF_WEEK' && WEEKDAYS;
  if (names) return (number) => names[Number(number) - 1] ?? number;
  if (format === 'duration') return (seconds) => formatDuration(Number(seconds) * 1000);
  const style = styleOf(format);
  if (style) return exactly(style);
  // A dimension with no format may be an id or a year, and rounding could make two groups look like one.
  return format === 'id' || (!isMeasure && !format) ? String : plainNumber;
}

/** Works on the text alone: the server has already put it in the query's time zone. */
export function formatTime(text: string, grain: string | null | undefined, calendar: Calendar): string {
  const { fiscalYearStart } = calendar;
  const [, year, month, day, clock] = /^(\d{4})-(\d\d)-(\d\d)(?:T([\d:.]+))?/.exec(text) ?? [];
  if (!year) return text;
  const monthIndex = Number(month) - 1;
  const fiscalYear = `FY${Number(year) + (fiscalYearStart > 1 && Number(month) >= fiscalYearStart ? 1 : 0)}`;
  const date = `${MONTHS[monthIndex]} ${Number(day)}, ${year}`;
  if (grain && ownGrainOf(grain, calendar)) {
    const last = addDays(nextPeriod(text, grain, calendar), -1);
    return `${last.startsWith(year) ? date.replace(`, ${year}`, '') : date} – ${formatTime(last, 'DAY', calendar)}`;
  }
  switch (grain) {
    case 'ISO_YEAR':
      // An ISO year starts on a Monday, and takes its number from that week's Thursday.
      return addDays(text, 3).slice(0, 4);
    case 'YEAR':
      return year;
    case 'FISCAL_YEAR':
      return fiscalYear;
    case 'QUARTER':
      return `Q${Math.floor(monthIndex / 3) + 1} ${year}`;
    case 'FISCAL_QUARTER':
      return `Q${Math.floor(((monthIndex + 13 - fiscalYearStart) % 12) / 3) + 1} ${fiscalYear}`;
    case 'MONTH':
      return `${MONTHS[monthIndex]} ${year}`;
    default:
      return clock ? `${date} ${grain ? clock.slice(0, 5) : clock}` : date;
  }
}

export function formatterFor(column: Column, calendar: Calendar): Formatter {
  const formatNumber = isNumber(column.type) && numberFormatter(column);
  return (cell) => {
    if (cell === null) return NO_VALUE;
    if (formatNumber) return formatNumber(cell);
    return isTime(column.type) ? formatTime(cell, column.grain, calendar) : cell || '(empty text)';
  };
}

export function formatInstant(instant: Date, timeZone: string | undefined): string {
  return instant.toLocaleString(LOCALE, { timeZone, dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });
}

/** A value of a dimension, where it stands alone and a dash would not be understood. */
export function nameOfValue({ column, value }: Pin, calendar: Calendar): string {
  return value === null ? 'No value' : formatterFor(column, calendar)(value);
}

/** For the ticks of an axis, which are round numbers and not data. */
export function tickFormatter({ format }: Column): (tick: number) => string {
  if (format === 'duration') return (seconds) => formatDuration(seconds * 1000);
  const { style, currency } = styleOf(format) ?? {};
  return new Intl.NumberFormat(LOCALE, { style, currency, notation: 'compact', maximumSignificantDigits: 4 }).format;
}
