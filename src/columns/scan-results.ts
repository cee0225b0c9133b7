// Runs one query's scans in DuckDB, and writes their results as the lists that Postgres is sent.
import type { DuckDBConnection, DuckDBValue } from '@duckdb/node-api';
import { Wasted } from '../engine/column-copies.ts';
import type { ColumnScan } from '../plan/columns/column-scan.ts';
import { certain } from '../query/collections.ts';
import { type Items, listText } from './lookups.ts';
import type { ScanSource } from './scan-conditions.ts';
import { type Output, type ScanQuery, scanQuery } from './scan-query.ts';
import { type Finalists, finalistsOf } from './scan-shortlist.ts';
import type { Store } from './store.ts';

export interface Session {
  readonly store: Store;
  readonly connection: DuckDBConnection;
  readonly signal: AbortSignal;
  /** Whether Postgres would answer from the tables sooner than from so many rows. */
  isQuickerWithout(rows: number): Promise<boolean>;
}

/** Beyond these, handing rows to Postgres costs more than it saves. */
const MOST_RESULT = { rows: 600_000, characters: 48 * 2 ** 20 };
const TOO_MANY = 'it would hand Postgres too many rows';
/** Other callers get their turn after so many pieces of a list. */
const PIECES_AT_ONCE = 16;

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
    const attempt = (mayGuess: boolean): Promise<Found> =>
      run(scanQuery(scan, source, { ...limits, mayGuess }), session);
    const first = await attempt(true);
    const { outputs, pieces } = first.isWhole ? first : await attempt(false);
    if (scan.contest && scan.leading) {
      const lists = pieces.map((each) => each.flat());
      decided.set(scan.contest, finalistsOf(scan, outputs, lists));
    }
    results.set(scan, await listsOf(pieces, outputs));
  }
  return results;
}

interface Found {
  readonly outputs: readonly Output[];
  /** For each output, its values in pieces. */
  readonly pieces: readonly (readonly Items[])[];
  readonly isWhole: boolean;
}

async function run({ statements, outputs, guess }: ScanQuery, session: Session): Promise<Found> {
  const { store, connection, signal } = session;
  const result = await store.scan(connection, signal, async () => {
    for (const statement of statements.slice(0, -1)) await connection.run(statement);
    return connection.run(certain(statements.at(-1), 'a statement'));
  });
  const pieces = outputs.map((): Items[] => []);
  const keys: DuckDBValue[] = [];
  let characters = 0;
  try {
    if (result.rowCount > MOST_RESULT.rows || (await session.isQuickerWithout(result.rowCount)))
      throw new Wasted(TOO_MANY);
    for (let number = 0; number < result.chunkCount; number++) {
      if (number > 0) await new Promise(setImmediate);
      const cells = result.getChunk(number).getColumns();
      for (const [index, { places, decode }] of outputs.entries()) {
        const [values = [], counts] = cells.splice(0, places ? 2 : 1);
        const texts = values.map((value, row) => (value === null ? null : decode(value, counts?.[row])));
        characters = texts.reduce((sum, text) => sum + (text?.length ?? 0), characters);
        pieces[index]?.push(texts);
      }
      keys.push(...(cells[0] ?? []));
      if (characters > MOST_RESULT.characters) throw new Wasted(TOO_MANY);
    }
  } finally {
    result.closeSync();
  }
  return { outputs, pieces, isWhole: guess?.wasRight(keys) ?? true };
}

async function listsOf(pieces: Found['pieces'], outputs: readonly Output[]): Promise<string[]> {
  const lists = [];
  for (const [place, own] of pieces.entries()) {
    // Numbers and times need no quotes.
    const isBare = outputs[place]?.supports !== undefined;
    const written = [];
    for (const [index, piece] of own.entries()) {
      if (index % PIECES_AT_ONCE === PIECES_AT_ONCE - 1) await new Promise(setImmediate);
      written.push(isBare ? piece.map((item) => item ?? 'NULL').join(',') : listText(piece).slice(1, -1));
    }
    lists.push(`{${written.join(',')}}`);
  }
  return lists;
}
