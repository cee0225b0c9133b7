// A copy of a table with `valid_from` and `valid_to` holds the versions of one moment. When the clock passes the start or
// the end of a version, that row counts as changed, though nobody has written it.
import type { Generation } from '../bind/generation.ts';
import type { Request, TextRow } from '../db/send.ts';
import { relationKey } from '../freshness/change-log.ts';
import { columnAsInstant } from '../plan/calendars/stored-times.ts';
import { MOMENT } from '../plan/columns/copy-shape.ts';
import { uniqueBy } from '../query/collections.ts';
import { printInline, quoteLiteral, quoteName } from '../sql/print.ts';

export interface Versioned {
  /** Nothing if its rows are those of a query. */
  readonly key: string | undefined;
  /** What follows FROM. */
  readonly source: string;
  /** SQL for the times at which a version starts and ends. */
  readonly edges: readonly string[];
}

/** No version starts or ends after `from` and before `until`. Both are as Postgres writes them. */
export interface Period {
  readonly from: string;
  readonly until: string;
}

const ALIAS = 'versions';

export function versionedIn(statement: string, { tables }: Generation): Versioned[] {
  if (!statement.includes(MOMENT)) return [];
  const found = [...tables.values()].flatMap((table): Versioned[] => {
    const { versions, relation } = table;
    const source = printInline(table.source);
    if (!versions || versions.kept || !statement.includes(source)) return [];
    const edges = [versions.from, versions.to].map((each) =>
      printInline(columnAsInstant({ table, alias: ALIAS }, each)),
    );
    return [{ key: relation && relationKey(relation), source: `${source} as ${ALIAS}`, edges }];
  });
  return uniqueBy(found, (each) => JSON.stringify(each));
}

/** Says whether the present is still in the period. */
export function withinRequest({ from, until }: Period): Request {
  return { text: 'select now() >= $1 and now() < $2', values: [from, until], prepare: true };
}

/** Finds the period that starts now. With `known`, only the rows that pass each table's `where` can cut that one short. */
export function periodRequest(tables: readonly (Versioned & { readonly where?: string })[], known?: Period): Request {
  const next = tables.flatMap(({ source, edges, where = 'true' }) =>
    edges.map((edge) => `(select min(${edge})::timestamptz from ${source} where ${edge} > now() and ${where})`),
  );
  return {
    text: `select now(), least(${[`${quoteLiteral(known?.until ?? 'infinity')}::timestamptz`, ...next].join(', ')})`,
  };
}

export function periodIn([row]: readonly TextRow[]): Period {
  const [from, until] = row ?? [];
  return { from: from ?? '', until: until ?? '' };
}

/** A query for these columns of the versions that have started or ended since the period began. */
export function crossedSql({ source, edges }: Versioned, { from }: Period, columns: readonly string[]): string {
  const tests = edges.map((edge) => `${edge} between symmetric ${quoteLiteral(from)}::timestamptz and now()`);
  return `select ${columns.map((each) => quoteName(each)).join(', ')} from ${source} where ${tests.join(' or ')}`;
}
