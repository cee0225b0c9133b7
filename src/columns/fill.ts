// Reads a copy's rows from Postgres.
//
// A table is read in pieces, each in a short transaction, so that copying holds up neither a migration nor the embedded
// database's one session. The pieces are from different moments, and the copy gets a stamp from before them all. That is safe:
// whatever differs in a later piece is in the change log, and is read again before the copy answers anything.
import { addAbortSignal } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type ISql, PostgresError } from 'postgres';
import type { Database } from '../db/database.ts';
import { copyOut, run } from '../db/send.ts';
import { NO_TIME_LIMITS } from '../db/time-limits.ts';
import { evaluationSettings, localSettingsSql } from '../engine/transaction.ts';
import { relationKey } from '../freshness/change-log.ts';
import { readChanges } from '../freshness/changed-rows.ts';
import { partsSql } from '../freshness/structure.ts';
import type { Settings } from '../model/schema/settings.ts';
import { BASE_ALIAS, type CopyColumn, joinsOf, selectFromCopied } from '../plan/columns/copy-shape.ts';
import { batchesOf } from './cells.ts';
import type { Copy } from './copy.ts';
import { CannotCopy, type Layout } from './layout.ts';
import { periodIn, periodRequest } from './versions.ts';

export interface Source {
  readonly database: Database;
  readonly settings: Settings;
  readonly signal: AbortSignal;
}

/** Each piece joins the parents anew, so there are not too many. A page has 8 kB. */
const PIECES = { embedded: { pages: 64, most: 400 }, server: { pages: 16_384, most: 50 } };
/** Postgres closes a connection whose rows nobody takes for a minute. Mixing two pieces only makes scans skip less. */
const MOST_WAIT_MS = 20_000;
const STORED_COLUMN = /^"\w+"\."[^"]+"$/;

function inSnapshot<Result>({ reads }: Layout, source: Source, use: (tx: ISql) => Promise<Result>): Promise<Result> {
  source.signal.throwIfAborted();
  // Work that nobody waits for should leave the database's other cores alone.
  const settings = { ...evaluationSettings(source.settings), max_parallel_workers_per_gather: '0' };
  return source.database.builds.begin('isolation level repeatable read read only', async (tx) => {
    if (reads.lock) await run(tx, reads.lock).signal(source.signal);
    await run(tx, `select ${localSettingsSql(settings)}, ${NO_TIME_LIMITS}`);
    return use(tx);
  }) as Promise<Result>;
}

/** `afterBatch` may stop the copying by throwing. */
export async function fill(copy: Copy, source: Source, afterBatch: () => Promise<void>): Promise<void> {
  const { layout } = copy;
  const { shape, reads, statement, columns } = layout;
  const key = shape.key?.held.filter((each) =>
    columns.some(({ column, type }) => column.expression === each && type.kind !== 'text'),
  );
  // DuckDB skips blocks of rows by their least and greatest values, so it finds a period or a key without a whole scan.
  const sorted = [layout.day ?? [], key ?? []]
    .flat()
    .map((each) => columns.findIndex(({ column }) => column.expression === each) + 1);
  const order = sorted.length > 0 ? `order by ${sorted.join(', ')}` : '';
  const oneAtATime = pLimit(1);
  const failures: unknown[] = [];
  /** Postgres starts on the piece at once, and its rows wait for those of the piece before. */
  const readPiece = (tx: ISql, where: string, before?: Promise<unknown>): Promise<void> =>
    copy.store.using(async (connection) => {
      const stream = addAbortSignal(source.signal, await copyOut(tx, `${statement}\n${where} ${order}`));
      let turn: Promise<unknown> | undefined;
      for await (const batch of batchesOf(stream)) {
        turn ??= Promise.race([before, sleep(MOST_WAIT_MS, undefined, { ref: false })]);
        await turn;
        if (failures.length > 0) return;
        await oneAtATime(async () => {
          await connection.run('begin');
          await copy.append(connection, batch);
          await connection.run('commit');
          await afterBatch();
        });
      }
    });

  const pieces = await inSnapshot(layout, source, async (tx) => {
    copy.readAt = performance.now();
    copy.stamp = (await readChanges(tx, source.database, reads, undefined)).stamp;
    if (copy.stamp.structure !== reads.structure) throw new CannotCopy('a table under it was being altered');
    // Nothing would show that a key was repeated at this moment, and a stale answer must never be an inflated one.
    for (const check of reads.maxAgeMs < Infinity ? shape.keyChecks : []) {
      if ((await run(tx, check).signal(source.signal)).length > 0) throw new CannotCopy("a parent's key is not unique");
    }
    if (layout.versioned.length > 0) copy.period = periodIn(await run(tx, periodRequest(layout.versioned)));
    const found = await piecesOf(layout, tx, source.database);
    if (found.length === 0) await readPiece(tx, '');
    return found;
  });
  // Postgres joins and sorts one piece while the last is being stored.
  const inTurn = pLimit(source.database.backend.singleSession ? 1 : 2);
  let last: Promise<unknown> | undefined;
  function startPiece(piece: string): Promise<unknown> | undefined {
    if (failures.length > 0) return undefined;
    const before = last;
    last = inSnapshot(layout, source, (tx) => readPiece(tx, piece, before)).catch((error) => failures.push(error));
    return last;
  }
  await Promise.all(pieces.map((piece) => inTurn(startPiece, piece)));
  if (failures.length > 0) throw failures[0];
  copy.churn.total = 0;
}

/** WHERE clauses that cut the base into runs of pages. */
async function piecesOf({ shape, reads, traces }: Layout, tx: ISql, { backend }: Database): Promise<string[]> {
  const key = shape.key && relationKey(shape.key.relation);
  const base = reads.relations.find((each) => each.key === key && each.detection === 'log');
  if (!base || !traces.has(base.key) || (reads.maxAgeMs < Infinity && shape.keyChecks.length > 0)) return [];
  const [[longest, all] = []] = await run(
    tx,
    `select max(pages), sum(pages) from unnest(${partsSql(`${base.facts.oid}::oid`)}) part,
       div(pg_relation_size(part), current_setting('block_size')::integer) pages`,
  );
  const { pages, most } = backend.singleSession ? PIECES.embedded : PIECES.server;
  const count = Math.min(most, Math.ceil(Number(all) / pages));
  const start = (index: number): string => `'(${Math.floor((Number(longest) * index) / count)},0)'`;
  if (count <= 1) return [];
  return Array.from({ length: count }, (_, index) => {
    const upper = index + 1 < count ? ` and ${BASE_ALIAS}.ctid < ${start(index + 1)}` : '';
    return `where ${BASE_ALIAS}.ctid >= ${start(index)}${upper}`;
  });
}

/** Whether Postgres refused to compute something from the rows that it met. */
export function failsOnData(error: unknown): error is PostgresError {
  return error instanceof PostgresError && /^(2[0-3]|2F|3[89]|P0)/.test(error.code);
}

/** The columns that cannot be computed for every row. Each costs a scan, so stored columns are not tried. */
export async function failingColumns(layout: Layout, source: Source): Promise<CopyColumn[]> {
  const failing: CopyColumn[] = [];
  for (const { column } of layout.columns) {
    const joins = joinsOf(layout.shape, [column]);
    const computed = [column.expression, ...joins.flatMap(({ traces }) => traces.flatMap(({ held }) => held))];
    if (computed.every((each) => STORED_COLUMN.test(each))) continue;
    const statement = selectFromCopied(layout.shape, joins, [`count(${column.expression})`]);
    try {
      await inSnapshot(layout, source, (tx) => run(tx, statement).signal(source.signal));
    } catch (error) {
      if (!failsOnData(error)) throw error;
      failing.push(column);
    }
  }
  return failing;
}
