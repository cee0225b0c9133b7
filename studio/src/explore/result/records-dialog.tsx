import { useQuery } from '@tanstack/react-query';
import { Check, SearchX } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import { measureOf, useCatalog, type View } from '../../api/catalog.ts';
import { formatCount, formatterFor, nameOfValue } from '../../results/format.ts';
import { Grid } from '../../results/grid.tsx';
import { sheetOf } from '../../results/sheet.ts';
import { sumOf } from '../../results/sum.ts';
import { Dialog } from '../../ui/dialog.tsx';
import { Empty, Loaded, Notice } from '../../ui/states.tsx';
import { ExportButton } from './export-button.tsx';
import { fetchRecords, type OpenedCell, profilesGranting, type Records } from './records.ts';

interface RecordsProps {
  view: View;
  cell: OpenedCell;
}

function RecordsTable({ view, cell, records }: RecordsProps & { records: Records }): ReactNode {
  const { query, columns, rows, rowCount } = records;
  const { label, field } = cell.measure;
  const format = formatterFor(cell.measure, useCatalog().settings);
  const hasValues = columns.some(({ isMeasure }) => isMeasure);
  const hasMore = rows.length < rowCount;
  const addsUp = hasValues && measureOf(view, field)?.additivity === 'SUM';
  const sheet = useMemo(() => {
    const sums = columns.map(({ isMeasure }, at) =>
      isMeasure && addsUp ? sumOf(rows.map((row) => row[at] ?? null)) : null,
    );
    const totals = addsUp && !hasMore ? [{ by: [], measures: [field], rows: [sums] }] : [];
    return sheetOf({ columns, rows, totals, hasMore });
  }, [columns, rows, addsUp, hasMore, field]);
  if (rows.length === 0) return <Empty icon={SearchX} title="No records" hint="No row lies behind this cell." />;
  const sum = sheet.total?.cells.at(-1);
  const agrees = sum !== undefined && (Number(sum) === Number(cell.value) || format(sum) === format(cell.value));
  const listedAs = profilesGranting(view, [field, ...columns.map((column) => column.field)]);
  const uncounted = listedAs.filter((profile) => !cell.profiles.includes(profile));
  const count = formatCount(rowCount, 'record');
  return (
    <>
      {!hasValues && (
        <Notice tone="muted">
          {label} has no value for a single record. If it is made of several measures, these are the first one’s
          records.
        </Notice>
      )}
      {uncounted.length > 0 && (
        <Notice tone="warning">
          This list also has the records that you see as {uncounted.join(' or ')}. The cell leaves those out, because
          another field in the query is hidden there.
        </Notice>
      )}
      {sum !== undefined && !agrees && uncounted.length === 0 && (
        <Notice tone="warning">
          These add up to {format(sum)}, and the cell shows {format(cell.value)}. Run the query again: the data may have
          changed since.
        </Notice>
      )}
      <div className={`card table-card ${hasValues ? 'valued' : ''}`}>
        <Grid label="Records" sheet={sheet} />
        <footer className="summary">
          <span className={hasMore ? 'badge warning' : undefined}>
            {hasMore ? `First ${formatCount(rows.length)} of ${count}` : count}
          </span>
          {agrees && (
            <span className="badge success">
              <Check aria-hidden /> They add up to the cell
            </span>
          )}
          {hasValues && !addsUp && (
            <span>{label} is computed over them together, and is not the sum of their values.</span>
          )}
          <span className="spacer" />
          <ExportButton query={query} columns={columns} />
        </footer>
      </div>
    </>
  );
}

export function RecordsDialog({ view, cell, onClose }: RecordsProps & { onClose: () => void }): ReactNode {
  const { settings } = useCatalog();
  const records = useQuery({
    queryKey: ['records', cell],
    queryFn: ({ signal }) => fetchRecords(view, cell, signal),
    structuralSharing: false,
    refetchOnWindowFocus: false,
  });
  const { measure, value, pins } = cell;
  const pinned = pins.map((pin) => `${pin.column.label}: ${nameOfValue(pin, settings)}`);
  return (
    <Dialog
      size="wide"
      title={`Records behind ${measure.label} of ${formatterFor(measure, settings)(value)}`}
      subtitle={pinned.join(' · ') || 'All that pass the filters'}
      onClose={onClose}
    >
      <Loaded query={records} label="Finding the records…">
        {(data) => <RecordsTable view={view} cell={cell} records={data} />}
      </Loaded>
    </Dialog>
  );
}
