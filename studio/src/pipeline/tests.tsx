import { useQuery } from '@tanstack/react-query';
import { FlaskConical } from 'lucide-react';
import type { ReactNode } from 'react';
import { request } from '../api/client.ts';
import { formatCount, NO_VALUE } from '../results/format.ts';
import { DialogButton } from '../ui/dialog.tsx';
import { List } from '../ui/list.tsx';
import { Empty, Loaded, Notice } from '../ui/states.tsx';
import { Ago, StatusBadge, type TabProps } from './parts.tsx';
import type { TestOutcome } from './state.ts';

type FailingRow = Readonly<Record<string, unknown>>;

interface Failing {
  readonly admin: { readonly tests: readonly { table: string; name: string; failingRows: FailingRow[] | null }[] };
}

const FAILING = '{ admin { tests { table name failingRows } } }';
const WORST_FIRST = ['FAILED', 'WARNED', 'PASSED'];

function textOf(value: unknown): string {
  if (value === null || value === undefined) return NO_VALUE;
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

function RowList({ rows, failures }: { rows: readonly FailingRow[]; failures: number }): ReactNode {
  if (rows.length === 0)
    return <Notice tone="muted">No rows were kept. They come back when the test next runs.</Notice>;
  return (
    <>
      <div className="card scrolling">
        <List
          label="Failing rows"
          items={[...rows.entries()]}
          keyOf={([index]) => String(index)}
          columns={Object.keys(rows[0] ?? {}).map((title) => ({ title, cell: ([, row]) => textOf(row[title]) }))}
        />
      </div>
      {rows.length < failures && (
        <p className="note">
          These are the first {rows.length} of {formatCount(failures)}.
        </p>
      )}
    </>
  );
}

function FailingRows({ test }: { test: TestOutcome }): ReactNode {
  const rows = useQuery({
    queryKey: ['failing rows', test],
    async queryFn({ signal }) {
      const { tests } = (await request<Failing>(FAILING, {}, signal)).admin;
      return tests.find(({ table, name }) => table === test.table && name === test.name)?.failingRows ?? [];
    },
  });
  return <Loaded query={rows}>{(found) => <RowList rows={found} failures={test.failures ?? 0} />}</Loaded>;
}

function rowsButton(test: TestOutcome): ReactNode {
  if (!test.failures) return null;
  return (
    <DialogButton
      label="Rows"
      size="wide"
      title={`Rows of ${test.table} that fail`}
      subtitle={<code>{test.name}</code>}
    >
      {() => <FailingRows test={test} />}
    </DialogButton>
  );
}

const messageOf = ({ message, heldBack }: TestOutcome): string =>
  [message, heldBack && 'The new rows were held back.'].filter(Boolean).join('\n');

export function Tests({ pipeline: { tests } }: TabProps): ReactNode {
  if (tests.length === 0) {
    const hint = 'Add “tests” to a table in the model. They run with each build.';
    return <Empty icon={FlaskConical} title="No test has run" hint={hint} />;
  }
  return (
    <div className="document">
      <div className="card">
        <List
          label="Tests"
          items={tests.toSorted((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status))}
          keyOf={({ table, name }) => `${table} ${name}`}
          columns={[
            { title: 'Status', cell: ({ status }) => <StatusBadge status={status} /> },
            { title: 'Table', cell: ({ table }) => table },
            { title: 'Test', cell: ({ name }) => <code>{name}</code> },
            { title: 'Failing rows', numeric: true, cell: ({ failures }) => formatCount(failures) },
            { title: 'Ran', cell: ({ ranAt }) => <Ago time={ranAt} /> },
            { title: 'Message', cell: messageOf },
            { title: 'Action', numeric: true, cell: rowsButton },
          ]}
        />
      </div>
    </div>
  );
}
