import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Column } from '../../api/answer.ts';
import { errorOf, post, resultOf } from '../../api/client.ts';
import { Menu } from '../../ui/popover.tsx';
import { useTasks } from '../../ui/tasks.tsx';
import type { QueryArguments } from '../query/question.ts';

/** People read the first two, so those have labels as headings. Programs read the others, and get the API's names. */
const FORMATS = [
  { format: 'xlsx', label: 'Excel', isLabelled: true },
  { format: 'csv', label: 'CSV', isLabelled: true },
  { format: 'jsonl', label: 'JSON Lines', isLabelled: false },
  { format: 'parquet', label: 'Parquet', isLabelled: false },
];

/** A file has no "column to the left", so each heading must say by itself which column it is. */
function headingsOf(columns: readonly Column[]): Record<string, string> {
  const inFull = ({ label, compares }: Column): string => {
    const compared = columns.find(({ name }) => name === compares?.column);
    return compared ? `${compared.label}: ${label.toLowerCase()}` : label;
  };
  const isShared = (heading: string): boolean => columns.filter((column) => inFull(column) === heading).length > 1;
  return Object.fromEntries(
    columns.map((column) => {
      const heading = inFull(column);
      return [column.name, isShared(heading) ? `${heading} (${column.name})` : heading];
    }),
  );
}

async function download(body: object, fileName: string): Promise<undefined> {
  const response = await post('export', body);
  if (!response.ok) throw errorOf(await resultOf(response));
  const file = await response
    .blob()
    .catch(() => Promise.reject(new Error('The download was cut off, so no file was saved.')));
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(file), download: fileName });
  link.click();
  URL.revokeObjectURL(link.href);
}

export function ExportButton({ query, columns }: { query: QueryArguments; columns?: readonly Column[] }): ReactNode {
  const { isBusy, start } = useTasks('export');
  const save = ({ format, isLabelled }: (typeof FORMATS)[number]): void => {
    const forPeople = isLabelled && columns && { headings: headingsOf(columns), bom: true };
    const body = { ...query, limit: undefined, format, ...forPeople };
    start({ doing: 'Exporting…', failed: 'The export failed.', run: () => download(body, `${query.view}.${format}`) });
  };
  const trigger = (
    <button type="button" className="button" disabled={isBusy || !columns}>
      <Download aria-hidden />
      Export
    </button>
  );
  const items = FORMATS.map((each) => ({ label: each.label, onClick: () => save(each) }));
  return <Menu label="Export" trigger={trigger} items={items} note="The file has every row, whatever the limit." />;
}
