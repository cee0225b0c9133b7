import { SearchX } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import { type Cell, REST, restLast } from '../../api/answer.ts';
import type { Calendar } from '../../api/catalog.ts';
import { Grid } from '../../results/grid.tsx';
import { isSortedBy } from '../../results/headings.tsx';
import { pivotSheetOf } from '../../results/pivot.ts';
import { type Line, pinsOf, type Sheet, type SheetColumn, sheetOf, totalsBy } from '../../results/sheet.ts';
import { Empty } from '../../ui/states.tsx';
import { useTasks } from '../../ui/tasks.tsx';
import { aliasOf, isCalculated } from '../query/columns.ts';
import { namesUsed } from '../query/edits.ts';
import type { Exploring, Picked } from '../query/exploration.ts';
import { canDrillInto, drillDown, levelBelow } from '../query/hierarchy.ts';
import { listsRecords } from '../query/question.ts';
import { fetchKept } from './kept.ts';
import { type OpenedCell, profilesGranting } from './records.ts';
import { RecordsDialog } from './records-dialog.tsx';
import { Summary } from './summary.tsx';
import type { Result } from './use-result.ts';

function laidOut(result: Result, calendar: Calendar): Sheet {
  const { pivot, subtotalsBy, sort, query } = result.question;
  const sheet = pivot ? pivotSheetOf(result, { pivot, subtotalsBy, sort }, calendar) : sheetOf(result, subtotalsBy);
  return query.keep ? { ...sheet, lines: restLast(sheet.lines, ({ cells }) => cells[0]) } : sheet;
}

export function ResultTable({ result, ...exploring }: Exploring & { result: Result }): ReactNode {
  const { view, calendar, exploration, change } = exploring;
  const [opened, setOpened] = useState<OpenedCell>();
  const { start } = useTasks('drill');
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
  const drill = (picked: Picked, value: Cell): void => {
    // A segment with a rest drops no rows, so they add up whatever it chooses.
    const dropping = exploration.segments?.filter(({ rest }) => !rest) ?? [];
    const run = async (): Promise<undefined> => {
      const kept = await Promise.all(dropping.map((segment) => fetchKept(segment, view, query)));
      change(drillDown(picked, value, kept, exploring));
    };
    start({ doing: 'Drilling down…', failed: 'Could not drill down.', run });
  };
  const open = (line: Line, column: SheetColumn): void => {
    const [picked, value] = [pickedAs(column), cellAt(line, column)];
    const pins = pinsOf(sheet, line, column);
    // One field that a profile hides takes its rows out of every part of the answer.
    const profiles = profilesGranting(view, namesUsed(exploration));
    if (column.isMeasure) setOpened({ measure: column, value, pins, query, profiles });
    else if (picked) drill(picked, value);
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
