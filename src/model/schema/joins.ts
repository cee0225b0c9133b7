import { z } from 'zod';
import { names, sqlText } from './common.ts';
import { expressions, withShortForm } from './fields.ts';

export const columnPair = z.tuple([z.string().min(1), z.string().min(1)], 'expected a list of two columns');

const longJoin = z
  .strictObject({
    by: expressions.optional().describe("This table's columns or expressions."),
    to: names
      .optional()
      .describe("The parent's unique columns. The default is its key, or in a sequence the same names."),
    between: columnPair.optional().describe("The parent's range, which leaves out its upper end."),
    as_of: sqlText.optional().describe('The time at which to find the version of the parent.'),
    after: sqlText.optional().describe("Find the parent's first row at or after this time."),
    before: sqlText.optional().describe("Find the parent's last row at or before this time."),
    time: sqlText.optional().describe("The parent's time, for after or before."),
    within: sqlText.optional().describe('How far apart the two times may be, such as 7 days.'),
  })
  .superRefine((join, context) => {
    const refuse = (keys: readonly (keyof typeof join)[], message: string): void => {
      for (const key of keys) if (join[key] !== undefined) context.addIssue({ code: 'custom', path: [key], message });
    };
    if (!isSequence(join)) {
      refuse(['time', 'within'], 'this needs "after" or "before"');
      // A misspelt "by" has been reported already.
      if (!join.by && context.issues.length === 0) context.addIssue({ code: 'custom', message: 'a join needs "by"' });
      return;
    }
    refuse(['between', 'as_of'], 'this cannot be used with "after" or "before"');
    if (join.after !== undefined) refuse(['before'], 'expected "after" or "before", not both');
    if (join.time === undefined) refuse(['after', 'before'], 'this needs "time", which is the time of the other table');
  })
  .transform(({ by = [], ...join }) => ({ ...join, by, ...(isSequence(join) && { to: join.to ?? by }) }));

export const joinSchema = withShortForm(longJoin, 'by', expressions);

export type JoinConfig = z.output<typeof longJoin>;

/** Whether the join leads to the nearest row in time, and not to a row that the child belongs to. */
export function isSequence({ after, before }: { after?: string; before?: string }): boolean {
  return (after ?? before) !== undefined;
}

/** The parents of those joins that are sequences. */
export function sequencesAmong(joins: Iterable<readonly [parent: string, join: JoinConfig]>): string[] {
  return [...joins].flatMap(([parent, join]) => (isSequence(join) ? parent : []));
}
