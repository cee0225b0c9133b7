import { useQuery } from '@tanstack/react-query';
import { SearchX } from 'lucide-react';
import type { ReactNode } from 'react';
import { COLUMNS, type Column, toRow } from '../api/answer.ts';
import { isTime, useCatalog, type View } from '../api/catalog.ts';
import { request } from '../api/client.ts';
import { formatCount, formatterFor } from '../results/format.ts';
import { Grid } from '../results/grid.tsx';
import type { Line } from '../results/lines.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { type Drill, profilesGranting, whereOf } from './drill.ts';

const LISTABLE = `query ($view: String!, $measure: String!, $where: JSON) {
  catalog { view(name: $view) { addable(recordsOf: $measure, where: $where) { name addable } } }
}`;

const RECORDS = `query ($view: String!, $measure: String!, $where: JSON, $fields: [Selection!]!, $orderBy: [Sorting!]) {
  query(view: $view, fields: $fields, records: true, recordsOf: $measure, where: $where, orderBy: $orderBy, limit: 5000) {
    ${COLUMNS} rows rowCount
  }
}`;

interface Listable {
  readonly catalog: { readonly view: { readonly addable: readonly { name: string; addable: boolean }[] } };
}

interface Records {
  readonly columns: readonly Column[];
  readonly lines: readonly Line[];
  readonly rowCount: number;
}

type Answered = Omit<Records, 'lines'> & { readonly rows: readonly unknown[][] };

/** The rows of the measure's own base, with every dimension that those rows have, newest first. */
async function fetchRecords(view: View, { profiles }: Drill, variables: object, signal: AbortSignal): Promise<Records> {
  const { catalog } = await request<Listable>(LISTABLE, variables, signal);
  const listable = new Set(catalog.view.addable.filter(({ addable }) => addable).map(({ name }) => name));
  // Listing a dimension that one of the cell's profiles hides would drop that profile's rows.
  const listed = view.dimensions.filter(
    ({ name, grantedBy }) => listable.has(name) && profiles.every((profile) => grantedBy.includes(profile)),
  );
  if (listed.length === 0) throw new Error(`${view.label} has no dimension that describes these records.`);
  const time = listed.find(({ name }) => name === view.time) ?? listed.find(({ type }) => isTime(type));
  const wanted = {
    ...variables,
    fields: listed.map(({ name }) => ({ name })),
    orderBy: time && [{ field: time.name, direction: 'DESC' }],
  };
  const { columns, rows, rowCount } = (await request<{ query: Answered }>(RECORDS, wanted, signal)).query;
  const lines = rows.map((row): Line => ({ kind: 'row', cells: toRow(row, columns), depth: columns.length }));
  return { columns, lines, rowCount };
}

function RecordsTable({ columns, lines, rowCount }: Records): ReactNode {
  if (lines.length === 0) return <Empty icon={SearchX} title="No records" hint="No row lies behind this cell." />;
  const count = formatCount(rowCount, 'record');
  return (
    <div className="card table-card">
      <Grid label="Records" columns={columns} lines={lines} />
      <footer className="summary">
        {lines.length < rowCount ? `First ${formatCount(lines.length)} of ${count}` : count}
      </footer>
    </div>
  );
}

export function RecordsDialog({ view, drill, onClose }: { view: View; drill: Drill; onClose: () => void }): ReactNode {
  const { settings } = useCatalog();
  const variables = { view: view.name, measure: drill.measure.field, where: whereOf(drill) };
  const records = useQuery({
    queryKey: ['records', variables, drill.profiles],
    queryFn: ({ signal }) => fetchRecords(view, drill, variables, signal),
    structuralSharing: false,
  });
  const pinned = drill.pinned.map(({ column, value }) => `${column.label}: ${formatterFor(column, settings)(value)}`);
  const used = [drill.measure, ...(records.data?.columns ?? [])].map(({ field }) => field);
  const uncounted = profilesGranting(view, used).filter((profile) => !drill.profiles.includes(profile));
  return (
    <Dialog
      size="wide"
      title={`Records behind ${drill.measure.label}`}
      subtitle={pinned.join(' · ') || 'All that pass the filters'}
      onClose={onClose}
    >
      {drill.bases.length > 1 && (
        <p className="note warning">
          {drill.measure.label} combines {drill.bases.join(' and ')}. These records are behind the first part of its
          formula only.
        </p>
      )}
      {records.data && uncounted.length > 0 && (
        <p className="note warning">
          This list also has the records that you see as {uncounted.join(' or ')}. The cell leaves those out, because
          another measure in the query is hidden there.
        </p>
      )}
      <Loaded query={records} label="Finding the records…">
        {(data) => <RecordsTable {...data} />}
      </Loaded>
    </Dialog>
  );
}
