import { Columns3, Database, Zap } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatCount, formatDuration, formatInstant } from '../../results/format.ts';
import type { Sheet } from '../../results/sheet.ts';
import type { Meta, Result } from './use-result.ts';

function Engine({ rollup, engine, columnsPassedOver }: Meta): ReactNode {
  const isCopy = engine === 'COLUMNS';
  const [Icon, name] = isCopy ? [Columns3, 'Column copy'] : [Database, 'Postgres'];
  return (
    <>
      {rollup && (
        <span className="badge accent">
          <Zap aria-hidden /> Rollup {rollup}
        </span>
      )}
      <span className={isCopy ? 'badge accent' : 'badge'} title={columnsPassedOver ?? undefined}>
        <Icon aria-hidden /> {name}
      </span>
    </>
  );
}

function AsOf({ asOf, timeZone }: Meta): ReactNode {
  if (asOf === null) return <span className="badge warning">Some of its tables have not been refreshed yet</span>;
  return <time dateTime={asOf}>As of {formatInstant(new Date(asOf), timeZone)}</time>;
}

/** The line under a result: how much of it is shown, how current it is, and what answered. */
export function Summary({ result, sheet }: { result: Result; sheet: Sheet }): ReactNode {
  const { question, rows, rowCount, hasMore, meta } = result;
  const count = formatCount(rowCount, question.pivot ? 'cell' : 'row');
  const { having, limitPer } = question.query;
  return (
    <footer className="summary">
      <span role="status" className={hasMore ? 'badge warning' : undefined}>
        {hasMore ? `First ${formatCount(rows.length)} of ${count}` : count}
      </span>
      {sheet.notes?.map((note) => (
        <span key={note} className="badge warning">
          {note}
        </span>
      ))}
      {Boolean(having || limitPer || hasMore || sheet.notes?.length) && sheet.total && (
        <span>Totals include what is not shown</span>
      )}
      <span className="spacer" />
      <AsOf {...meta} />
      <span>{meta.timeZone}</span>
      <span>{meta.cached ? 'From the cache' : formatDuration(meta.durationMs)}</span>
      <Engine {...meta} />
    </footer>
  );
}
