// Runs one query's scans in DuckDB, and writes their results as the lists that Postgres is sent.
import type { DuckDBConnection } from '@duckdb/node-api';
import { PassedOver } from '../engine/column-copies.ts';
import type { ColumnScan } from '../plan/columns/column-scan.ts';
import { certain } from '../query/collections.ts';
import { type Items, listText } from './lookups.ts';
import type { ScanSource } from './scan-conditions.ts';
import { type ScanQuery, scanQuery } from './scan-query.ts';
import { type Finalists, finalistsOf } from './scan-shortlist.ts';
import type { Store } from './store.ts';

export interface Session {
  readonly store: Store;
  readonly connection: DuckDBConnection;
  readonly signal: AbortSignal;
}

/** Beyond these, handing rows to Postgres costs more than it saves. */
const MOST_RESULT = { rows: 600_000, characters: 48 * 2 ** 20 };

export class TooManyRows extends PassedOver {
  constructor() {
    super('it would hand Postgres too many rows');
  }
}

/** Gives each scan's lists, as Postgres's text for arrays. */
export async function runScans(
  sources: ReadonlyMap<ColumnScan, ScanSource>,
  session: Session,
): Promise<Map<ColumnScan, string[]>> {
  const results = new Map<ColumnScan, string[]>();
  const decided = new Map<object | undefined, Finalists | undefined>();
  const leadersFirst = [...sources].sort(([a], [b]) => Number(!a.leading) - Number(!b.leading));
  for (const [scan, source] of leadersFirst) {
    const limits = { rows: MOST_RESULT.rows + 1, bytes: session.store.scanBytes, finalists: decided.get(scan.contest) };
    const query = scanQuery(scan, source, limits);
    const pieces = await run(query, session);
    if (scan.contest && scan.leading)
      decided.set(
        scan.contest,
        finalistsOf(
          scan,
          query.outputs,
          pieces.map((each) => each.flat()),
        ),
      );
    results.set(scan, await listsOf(pieces));
  }
  return results;
}

/** For each output, its values in pieces. */
async function run({ statements, outputs }: ScanQuery, { store, connection, signal }: Session): Promise<Items[][]> {
  const result = await store.scan(connection, signal, async () => {
    for (const statement of statements.slice(0, -1)) await connection.run(statement);
    return connection.run(certain(statements.at(-1), 'a statement'));
  });
  const pieces = outputs.map((): Items[] => []);
  let characters = 0;
  try {
    if (result.rowCount > MOST_RESULT.rows) throw new TooManyRows();
    for await (const chunk of result) {
      const cells = chunk.getColumns();
      for (const [index, { places, decode }] of outputs.entries()) {
        const [values = [], counts] = cells.splice(0, places ? 2 : 1);
        const texts = values.map((value, row) => (value === null ? null : decode(value, counts?.[row])));
        characters = texts.reduce((sum, text) => sum + (text?.length ?? 0), characters);
        pieces[index]?.push(texts);
      }
      if (characters > MOST_RESULT.characters) throw new TooManyRows();
    }
  } finally {
    result.closeSync();
  }
  return pieces;
}

async function listsOf(pieces: readonly (readonly Items[])[]): Promise<string[]> {
  const lists = [];
  for (const own of pieces) {
    const written = [];
    for (const [index, piece] of own.entries()) {
      // Other callers get their turn during a long list.
      if (index % 16 === 15) await new Promise(setImmediate);
      written.push(listText(piece).slice(1, -1));
    }
    lists.push(`{${written.join(',')}}`);
  }
  return lists;
}
