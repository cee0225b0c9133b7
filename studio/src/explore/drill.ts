import type { Grain } from '../../../src/query/query.ts';
import type { Cell, Column, Row } from '../api/answer.ts';
import { fieldOf, measureOf, type View } from '../api/catalog.ts';
import { type Condition, operandOf } from './filters.ts';

/** A cell whose records are wanted: its measure, and the dimension values that pin it down. */
export interface Drill {
  readonly measure: Column;
  /** The tables that the measure was computed from. */
  readonly bases: readonly string[];
  readonly pinned: readonly { readonly column: Column; readonly value: Cell }[];
  readonly where: Condition | undefined;
  /** The profiles whose rows the cell counted. */
  readonly profiles: readonly string[];
}

const MINUTES: Partial<Record<Grain, number>> = { MINUTE: 1, HOUR: 60 };
const DAYS: Partial<Record<Grain, number>> = { DAY: 1, WEEK: 7 };
const MONTHS: Partial<Record<Grain, number>> = { MONTH: 1, QUARTER: 3, FISCAL_QUARTER: 3, YEAR: 12, FISCAL_YEAR: 12 };

/** The start of the next period, in the form that this one's came in. Any offset is kept, so the step is exact. */
function nextPeriod(start: string, grain: Grain): string {
  const clock = start.slice(0, 'yyyy-mm-ddThh:mm:ss'.length);
  const time = new Date(clock.includes('T') ? `${clock}Z` : clock);
  time.setUTCMonth(time.getUTCMonth() + (MONTHS[grain] ?? 0), time.getUTCDate() + (DAYS[grain] ?? 0));
  time.setUTCMinutes(time.getUTCMinutes() + (MINUTES[grain] ?? 0));
  return time.toISOString().slice(0, clock.length) + start.slice(clock.length);
}

function testFor({ grain, type }: Column, value: Cell): Condition {
  if (value === null) return { isNull: true };
  return grain && /^\d{4}-/.test(value) ? { gte: value, lt: nextPeriod(value, grain) } : { eq: operandOf(value, type) };
}

/** A measure with arguments, such as a window, reads other rows than its cell's. */
export function canDrill(column: Column, view: View): boolean {
  return measureOf(view, column.name)?.fixedArguments.length === 0;
}

/** A query sees the rows of the profiles that grant every field it uses. */
export function profilesGranting(view: View, fields: readonly string[]): string[] {
  const [first = [], ...others] = fields.map((name) => fieldOf(view, name)?.grantedBy ?? []);
  return first.filter((profile) => others.every((granting) => granting.includes(profile)));
}

/** `depth` is how many leading columns identify the row: none for the total, one for a subtotal. */
export function pinnedBy(row: Row, columns: readonly Column[], depth: number): Drill['pinned'] {
  return columns.slice(0, depth).map((column, index) => ({ column, value: row[index] ?? null }));
}

export function whereOf({ pinned, where }: Drill): Condition | undefined {
  const all = [
    ...(where ? [where] : []),
    ...pinned.map(({ column, value }) => ({ [column.field]: testFor(column, value) })),
  ];
  return all.length > 0 ? { and: all } : undefined;
}
