// Works out what a new copy is to hold: which of the wanted columns can be kept current, and how each is stored.

import { PostgresError } from 'postgres';
import type { Generation } from '../bind/generation.ts';
import { describeTypes } from '../db/catalog/data-types.ts';
import type { Database } from '../db/database.ts';
import { describeStatement, run } from '../db/send.ts';
import { relationKey } from '../freshness/change-log.ts';
import { isReadOnlyByJoins } from '../freshness/changed-rows.ts';
import { createReadsFinder, type Reads } from '../freshness/reads.ts';
import {
  type CopyColumn,
  type CopyJoin,
  type CopyShape,
  columnKey,
  joinsOf,
  type KeyTrace,
  selectFromCopied,
} from '../plan/columns/copy-shape.ts';
import { certain, groupBy, uniqueBy } from '../query/collections.ts';
import { type DataType, TYPES, UUID_OID } from '../query/data-type.ts';
import { logChangedRows } from '../rollups/tracking.ts';
import type { EncodingKind } from './encodings/encoding.ts';
import type { Equality } from './encodings/texts.ts';
import { type Versioned, versionedIn } from './versions.ts';

export interface LaidOutColumn {
  readonly column: CopyColumn;
  /** Every `columnKey` that it serves. */
  readonly keys: readonly string[];
  readonly type: DataType;
  readonly kind: EncodingKind;
  readonly equality: Equality;
}

export interface Layout {
  readonly shape: CopyShape;
  readonly columns: readonly LaidOutColumn[];
  /** Gives all the rows. A WHERE clause may follow. */
  readonly statement: string;
  readonly reads: Reads;
  /** By relation key, every way in which its rows lead to the copy's. A change to any other means copying again. */
  readonly traces: ReadonlyMap<string, readonly KeyTrace[]>;
  readonly versioned: readonly Versioned[];
  /** The day of the view's first time field, which most filters are likely to be on. */
  readonly day: string | undefined;
}

export interface LayoutRequest {
  readonly shape: CopyShape;
  readonly wanted: readonly CopyColumn[];
  /** These are left out unless they are sure to make the copy no harder to keep. */
  readonly foreseen: readonly CopyColumn[];
  /** By `columnKey`, for columns whose values did not fit their first encoding. */
  readonly encodings: ReadonlyMap<string, EncodingKind>;
  refuse(column: CopyColumn, reason: string): void;
}

/** The copy cannot be made, for the reason in the message. */
export class CannotCopy extends Error {}

const [BPCHAR_OID, VARCHAR_OID, REAL_OID] = [1042, 1043, 700];
const LOOK_UP_MS = 10_000;
/** In place of `now()` while a statement is examined, so that only other uses of the clock count against it. */
const NO_MOMENT = 'null::timestamptz';

export function isReal({ oid }: DataType): boolean {
  return oid === REAL_OID;
}

export function whyUnkept({ relations, unrepeatable }: Reads): string | undefined {
  const unnoticed = relations.find(({ detection }) => detection === 'snapshot');
  return unnoticed
    ? `changes to ${unnoticed.facts.name} are not tracked: it must be a from table of the model, with track_changes or max_staleness`
    : unrepeatable;
}

export async function layOut(request: LayoutRequest, generation: Generation, database: Database): Promise<Layout> {
  const { shape, wanted, foreseen } = request;
  const sql = database.backend.withTimeLimit(database.sql, LOOK_UP_MS);
  const select = (columns: readonly CopyColumn[], expressions = columns.map(({ expression }) => expression)): string =>
    selectFromCopied(shape, joinsOf(shape, columns), expressions, NO_MOMENT);
  let finder = createReadsFinder(database, sql, generation);
  const fault = whyUnkept(await finder.find([select([])]));
  if (fault) throw new CannotCopy(fault);

  /** Its type, or why it cannot be copied. */
  async function examine(column: CopyColumn): Promise<DataType | string> {
    const statement = select([column], [column.expression, ...(column.parts ?? [])]);
    const described = await describeStatement(sql, { text: statement }).catch(unlessRefused);
    if (!described) return 'Postgres cannot compute one of its values apart from the query';
    const oids = described.columns.map(({ type }) => type);
    const known = await describeTypes(database.sql, oids);
    const types = oids.map((oid) => certain(known.get(oid), 'a type'));
    if (types.some(({ kind }) => kind === 'array')) return 'it reads an array';
    return whyUnkept(await finder.find([statement])) ?? certain(types[0], 'a type');
  }

  const types = new Map<CopyColumn, DataType>();
  async function admit(columns: readonly CopyColumn[]): Promise<void> {
    for (const column of uniqueBy(columns, columnKey)) {
      if ([...types.keys()].some((each) => columnKey(each) === columnKey(column))) continue;
      const outcome = await examine(column);
      if (typeof outcome === 'string') request.refuse(column, outcome);
      else types.set(column, outcome);
    }
  }
  await admit([...wanted, ...foreseen.filter(({ joins }) => joins.every((join) => isTraced(join, shape)))]);
  const joins = joinsOf(shape, [...types.keys()]);
  const allTraces = [...(shape.key ? [shape.key] : []), ...joins.flatMap((join) => join.traces)];
  await admit(allTraces.flatMap(({ held }) => held.map((expression) => ({ expression, joins }))));
  // A table needs a column, even if it is only counted.
  if (types.size === 0) await admit([{ expression: 'true', joins: [] }]);

  const candidates = [];
  for (const [column, type] of types) {
    const isKey = shape.key?.held.length === 1 && shape.key.held[0] === column.expression;
    const kind = request.encodings.get(columnKey(column)) ?? kindOf(column, type, isKey);
    candidates.push({ column, type, kind, equality: await equalityOf(type, select([column])) });
  }
  const columns = groupBy(candidates, ({ kind, column }) => `${kind} ${column.expression}`).map(
    ([first, ...others]) => ({
      ...first,
      keys: [first, ...others].flatMap(({ column }) => [
        columnKey(column),
        ...(first.kind === 'coded' ? [columnKey({ ...column, storedAs: 'coded' })] : []),
        ...(first.kind === 'text' ? [columnKey({ ...column, storedAs: 'text' })] : []),
        ...(kindOf({ ...column, storedAs: undefined }, first.type, false) === first.kind
          ? [columnKey({ ...column, storedAs: undefined })]
          : []),
      ]),
    }),
  );

  async function equalityOf({ oid, kind, labels }: DataType, statement: string): Promise<Equality> {
    if (![TYPES.text.oid, VARCHAR_OID, BPCHAR_OID].includes(oid)) {
      const isPlain = ['integer', 'bigint', 'boolean', 'date', 'timestamp', 'timestamptz'].includes(kind);
      return isPlain || labels || oid === UUID_OID ? 'identical' : 'loose';
    }
    const [row] = await run(sql, {
      text: `select collisdeterministic from pg_collation where oid = pg_collation_for((${statement} where false))::regcollation`,
    });
    if (row?.[0] !== 't') return 'loose';
    return oid === BPCHAR_OID ? 'padded' : 'identical';
  }

  const expressions = columns.map(({ column }) => column.expression);
  const statement = selectFromCopied(shape, joins, expressions);
  await logChangedRows(
    generation,
    database,
    allTraces.map(({ relation }) => relation),
  );
  finder = createReadsFinder(database, sql, generation);
  const reads = await finder.find([selectFromCopied(shape, joins, expressions, NO_MOMENT)]);
  const lateFault = whyUnkept(reads);
  if (lateFault) throw new CannotCopy(lateFault);
  const matches = (trace: KeyTrace): boolean => matchesExactly(trace, columns);
  const complete = groupBy(allTraces, ({ relation }) => relationKey(relation)).filter(
    (alike) => alike.every(matches) && isReadOnlyByJoins(alike[0].relation, alike.length, statement, reads),
  );
  const days = new Set(columns.flatMap(({ column, type }) => (type.kind === 'date' ? column.expression : [])));
  const traces = shape.key && matches(shape.key) ? complete : [];
  return {
    shape,
    columns,
    statement,
    reads,
    versioned: versionedIn(statement, generation),
    day: [...foreseen, ...wanted].find(({ expression }) => days.has(expression))?.expression,
    traces: new Map(traces.map((alike) => [relationKey(alike[0].relation), alike])),
  };
}

function unlessRefused(error: unknown): undefined {
  if (error instanceof PostgresError && /^(42|0A|22|3F)/.test(error.code)) return undefined;
  throw error;
}

function isTraced(join: CopyJoin, shape: CopyShape): boolean {
  return join.traces.length > 0 || shape.joins.some(({ clause }) => clause === join.clause);
}

function kindOf({ storedAs }: CopyColumn, { kind }: DataType, isKey: boolean): EncodingKind {
  if (storedAs) return storedAs;
  if (kind === 'integer' || kind === 'float') return kind;
  if (kind === 'bigint' || kind === 'decimal') return 'number';
  if (kind === 'timestamp' || kind === 'timestamptz') return 'time';
  return isKey && kind !== 'date' ? 'text' : 'coded';
}

/** Whether a logged value finds just those held values that Postgres's join would take as equal to it. */
function matchesExactly({ logged, held }: KeyTrace, columns: readonly LaidOutColumn[]): boolean {
  const family = ({ kind, oid }: DataType): string | number => {
    if (kind === 'integer' || kind === 'bigint' || kind === 'decimal') return 'number';
    return oid === VARCHAR_OID ? TYPES.text.oid : oid;
  };
  return [...logged.values()].every((type, index) => {
    const key = columnKey({ expression: held[index] ?? '', joins: [] });
    const own = columns.find(({ keys }) => keys.includes(key));
    if (!own || family(own.type) !== family(type) || type.looseCollation) return false;
    return own.equality === 'identical' || own.kind === 'number' || own.kind === 'wide';
  });
}
