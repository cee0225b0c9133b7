import { useMutation } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { errorOf, post, resultOf } from '../api/client.ts';
import { Popover } from '../ui/popover.tsx';
import { InlineError, Spinner } from '../ui/states.tsx';
import type { QueryArguments } from './question.ts';

const FORMATS = { csv: 'CSV', jsonl: 'JSON Lines', parquet: 'Parquet' };

async function download(query: QueryArguments, format: string): Promise<void> {
  const response = await post('export', { ...query, limit: undefined, format });
  if (!response.ok) throw errorOf(await resultOf(response));
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await response.blob());
  link.download = `${query.view}.${format}`;
  link.click();
  URL.revokeObjectURL(link.href);
}

export function ExportButton({ query }: { query: QueryArguments }): ReactNode {
  const { mutate, isPending, error } = useMutation({ mutationFn: (format: string) => download(query, format) });
  const trigger = (
    <button type="button" className="button">
      {isPending ? <Spinner /> : <Download aria-hidden />}
      Export
    </button>
  );
  return (
    <Popover label="Export" trigger={trigger} align="end">
      {(close) => (
        <div className="menu">
          {Object.entries(FORMATS).map(([format, label]) => (
            <button
              key={format}
              type="button"
              className="item"
              disabled={isPending}
              onClick={() => mutate(format, { onSuccess: close })}
            >
              {label}
            </button>
          ))}
          <p className="note">The file has every row, whatever the row limit.</p>
          <InlineError error={error} />
        </div>
      )}
    </Popover>
  );
}
