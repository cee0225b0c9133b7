import type { ReactNode } from 'react';
import { formatDialect, postgresql } from 'sql-formatter';
import { CopyButton } from '../../ui/controls.tsx';
import type { Meta } from './use-result.ts';

function laidOut(sql: string): string {
  try {
    return formatDialect(sql, { dialect: postgresql, expressionWidth: 80 });
  } catch {
    // A model may use syntax that Postgres knows and the formatter does not.
    return sql;
  }
}

export default function SqlDetails({ meta }: { meta: Meta }): ReactNode {
  const sql = laidOut(meta.sql ?? '');
  return (
    <>
      <pre className="code">{sql}</pre>
      {meta.rollupsPassedOver?.map(({ name, reason }) => (
        <p key={name} className="note">
          Passed over <code>{name}</code>: {reason}
        </p>
      ))}
      {meta.columnsPassedOver && <p className="note">No column copy was used: {meta.columnsPassedOver}</p>}
      <footer>
        <CopyButton label="Copy" text={sql} />
      </footer>
    </>
  );
}
