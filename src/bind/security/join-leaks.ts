import type { ProfileConfig } from '../../model/schema/profiles.ts';
import { splitField } from '../../model/written-sql.ts';
import { remember } from '../../query/collections.ts';
import { holes } from '../../sql/tree.ts';
import type { Binder } from '../binder.ts';
import type { Generation, RowExpression } from '../generation.ts';
import { governingNames } from '../routes.ts';

export interface JoinLeak {
  readonly table: string;
  /** In words for a message. */
  readonly risk: string;
}

/**
 * Joins read real values, even hidden ones. So a calendar or a date table gives away the day that it is joined by, and a
 * sequence that callers can steer lets them close in on its times.
 */
export function joinLeaks(
  binder: Binder,
  tables: Generation['tables'],
  { hide, mask }: ProfileConfig,
  used: readonly string[],
): JoinLeak[] {
  const guarded = [...hide, ...mask.keys()].flatMap((field) => splitField(field) ?? []);
  const found = new Map<string, string | null>();
  const guardedIn = (start: string, expression: RowExpression): string | null =>
    holes(expression)
      .map((each) => (each.kind === 'field' ? guardedBehind(each.path.at(-1) ?? start, each.name) : null))
      .find(Boolean) ?? null;
  const guardedBehind = (table: string, name: string): string | null =>
    remember(found, `${table}.${name}`, () => {
      const owners = governingNames(binder, table);
      if (guarded.some((each) => each.name === name && owners.includes(each.table))) return `${table}.${name}`;
      const definition = tables.get(table)?.dimensions.get(name)?.definition;
      return definition?.kind === 'formula' ? guardedIn(table, definition.expression) : null;
    });
  return used.flatMap((child) =>
    [...(tables.get(child)?.joins.values() ?? [])].flatMap(({ parent, by, isByDay, sequence }) => {
      if (!used.includes(parent)) return [];
      const showsDay = isByDay || tables.get(parent)?.isCalendar;
      const day = showsDay && by.map((value) => guardedIn(child, value)).find(Boolean);
      if (day)
        return {
          table: parent,
          risk: `this calendar shows the real date of "${day}", which the profile hides or masks`,
        };
      const time =
        sequence?.isSteered && (guardedIn(child, sequence.start) ?? guardedIn(parent, sequence.time.expression));
      const risk = `by trying values of a parameter, callers could find "${time}", which the profile hides or masks`;
      return time ? { table: parent, risk } : [];
    }),
  );
}
