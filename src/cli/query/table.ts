import { replaceNumbers } from '../../query/input/exact-json.ts';

/** Marks a number that is carried as a string, to keep its digits. No text from Postgres holds a NUL. */
const NUMBER = '\0';
const NUMBER_IN_JSON = /"\\u0000([^"]*)"/g;

type Json = string | boolean | null | Json[] | { [key: string]: Json };

/** Lays out a response's data for a terminal: each list as a table, and any other value on a line. */
export function formatTables(data: string): string {
  const blocks = blocksOf(JSON.parse(replaceNumbers(data, (digits) => JSON.stringify(NUMBER + digits))), []);
  const titled = blocks.filter((block) => block.isTable).length > 1;
  const texts = blocks.map(({ title, text, isTable }) => {
    if (!isTable) return `${title}: ${text}\n`;
    return `${titled ? `${title}\n` : ''}${text}\n${blocks.length > 1 ? '\n' : ''}`;
  });
  return `${texts.join('').trimEnd()}\n`;
}

function blocksOf(value: Json, path: readonly string[]): { title: string; text: string; isTable: boolean }[] {
  const title = path.join('.');
  if (Array.isArray(value)) return [{ title, text: table(value), isTable: true }];
  if (!isObject(value))
    return [{ title, text: typeof value === 'string' ? plain(value, /[^\P{Cc}\n]/gu) : String(value), isTable: false }];
  return Object.entries(value).flatMap(([key, inner]) => blocksOf(inner, [...path, key]));
}

function table(items: readonly Json[]): string {
  const [first] = items;
  if (first === undefined) return '(no rows)';
  const rows = items.map((item) => (Array.isArray(item) ? item : isObject(item) ? Object.values(item) : [item]));
  const header = isObject(first) ? [Object.keys(first)] : [];
  const lines = [...header, ...rows.map((row) => row.map(cell))];
  const columns = (lines[0] ?? []).map((_, place) => ({
    width: lines.reduce((width, line) => Math.max(width, line[place]?.length ?? 0), 0),
    isNumber: rows.some((row) => typeof row[place] === 'string' && row[place].startsWith(NUMBER)),
  }));
  if (header.length)
    lines.splice(
      1,
      0,
      columns.map(({ width }) => '-'.repeat(width)),
    );
  const align = (line: string[]): string =>
    columns
      .map(({ width, isNumber }, place) => (isNumber ? line[place]?.padStart(width) : line[place]?.padEnd(width)))
      .join('  ')
      .trimEnd();
  return lines.map(align).join('\n');
}

function cell(value: Json): string {
  if (value === null) return '';
  return plain(typeof value === 'string' ? value : JSON.stringify(value).replace(NUMBER_IN_JSON, '$1'), /\p{Cc}/gu);
}

/** Control characters are shown as escapes, so that data cannot steer the terminal. */
function plain(text: string, controls: RegExp): string {
  if (text.startsWith(NUMBER)) return text.slice(1);
  return text.replace(controls, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

function isObject(value: Json): value is { [key: string]: Json } {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
