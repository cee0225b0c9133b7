import { SearchX } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import type { Calendar } from '../../api/catalog.ts';
import { Grid } from '../../results/grid.tsx';
import { isSortedBy } from '../../results/headings.tsx';
import { pivotSheetOf } from '../../results/pivot.ts';
import { type Line, pinsOf, type Sheet, type SheetColumn, sheetOf, totalsBy } from '../../results/sheet.ts';
import { Empty } from '../../ui/states.tsx';
import { aliasOf, isCalculated } from '../query/columns.ts';
import type { Explored, Exploring, Picked } from '../query/exploration.ts';
import { testsOf } from '../query/filters.ts';
import { canDrillInto, drillDown, levelBelow } from '../query/hierarchy.ts';
import { listsRecords, REST } from '../query/question.ts';
import { type OpenedCell, profilesGranting } from './records.ts';
import { RecordsDialog } from './records-dialog.tsx';
import { Summary } from './summary.tsx';
import type { Result } from './use-result.ts';

function laidOut(result: Result, calendar: Calendar): Sheet {
  const { pivot, subtotalsBy, sort, query } = result.question;
  const sheet = pivot ? pivotSheetOf(result, { pivot, subtotalsBy, sort }, calendar) : sheetOf(result, subtotalsBy);
  if (!query.keep || subtotalsBy) return sheet;
  // The rest is often the largest group, but it is not one of the top.
  const isRest = ({ cells }: Line): number => Number(cells[0] === REST);
  return { ...sheet, lines: sheet.lines.toSorted((a, b) => isRest(a) - isRest(b)) };
}

/** The profiles whose rows an answer counted. One field that a profile hides takes its rows out of every part. */
function profilesOf({ columns }: Result, { view, exploration }: Explored): string[] {
  const { fields, filters, segments = [], trail = [] } = exploration;
  return profilesGranting(view, [
    ...columns.map(({ field }) => field),
    ...fields.flatMap(({ formula }) => formula?.match(/\w+/g) ?? []),
    ...[...filters, ...segments.flatMap(({ having }) => having ?? [])].flatMap(testsOf).map(({ field }) => field),
    ...segments.flatMap(({ field, top }) => [field, top?.by ?? field]),
    ...trail.flatMap(({ from }) => from.name ?? []),
  ]);
}

export function ResultTable({ result, ...exploring }: Exploring & { result: Result }): ReactNode {
  const { view, calendar, exploration, change } = exploring;
  const [opened, setOpened] = useState<OpenedCell>();
  const { sort, query, pivot } = result.question;
  const sheet = useMemo(() => laidOut(result, calendar), [result, calendar]);
  const pickedAs = ({ name }: SheetColumn): Picked | undefined =>
    exploration.fields.find((each) => aliasOf(each) === name);
  const cellAt = (line: Line, column: SheetColumn): string | null => line.cells[sheet.columns.indexOf(column)] ?? null;

  const sortBy = (column: SheetColumn): void => {
    const descending = isSortedBy(column, sort) ? !sort?.descending : column.isMeasure && !column.isRank;
    change({ sort: { column: column.name, descending, under: column.under?.pin?.value }, thenBy: undefined });
  };
  const hasValue = (line: Line, column: SheetColumn): boolean => {
    if (line.kind === 'row' && (!column.under || column.under.pin)) return !pivot || cellAt(line, column) !== null;
    const by = pinsOf(sheet, line, column).map((pin) => pin.column.name);
    return totalsBy(result, by)?.measures.includes(column.name) ?? false;
  };
  const canOpen = (column: SheetColumn, line?: Line): boolean => {
    const picked = pickedAs(column);
    if (!picked || isCalculated(picked) || listsRecords(exploration)) return false;
    if (column.isMeasure) return !line || hasValue(line, column);
    if (!levelBelow(picked, exploring)) return false;
    const value = line ? cellAt(line, column) : null;
    return !line || (sheet.columns.indexOf(column) < line.depth && value !== REST && canDrillInto(picked, value));
  };
  const open = (line: Line, column: SheetColumn): void => {
    const [picked, value] = [pickedAs(column), cellAt(line, column)];
    const pins = pinsOf(sheet, line, column);
    if (column.isMeasure) setOpened({ measure: column, value, pins, query, profiles: profilesOf(result, exploring) });
    else if (picked) change(drillDown(picked, value, exploring));
  };

  const isNarrowed = query.where || query.having || query.keep;
  const hint = isNarrowed ? 'Nothing matches this query. Try a wider filter.' : `${view.label} has no data to show.`;
  return (
    <div className={`card table-card ${pivot ? 'pivoted' : ''}`}>
      {sheet.lines.length === 0 ? (
        <Empty
          icon={SearchX}
          title="No rows"
          hint={result.hasMore ? 'Raise the row limit to fit a whole line.' : hint}
        />
      ) : (
        <Grid
          label="Result"
          sheet={sheet}
          sort={sort}
          canSort={({ under }) => !(under && result.hasMore)}
          onSort={sortBy}
          canOpen={canOpen}
          onOpen={open}
        />
      )}
      <Summary result={result} sheet={sheet} />
      {opened && <RecordsDialog view={view} cell={opened} onClose={() => setOpened(undefined)} />}
    </div>
  );
}
