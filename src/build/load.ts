import type { SourceState } from '../db/state/build.ts';
import type { ModelTable } from '../model/model.ts';
import { quoteLiteral } from '../sql/print.ts';
import { join, name, parameter, type Sql, sql, text } from '../sql/tree.ts';
import { type Column, nameList, namesOf, type Shape, sameKey } from '../tables/columns.ts';
import { shapeOf, shapeTable } from '../tables/shape.ts';
import { relation, run, type Writer } from '../tables/writer.ts';
import { type Context, type Filled, messageOf } from './context.ts';
import { definitionOf, hashOf } from './definitions.ts';
import { type Intake, keyOf, openIntake, stateAfter } from './intake.ts';
import { checkKeys } from './keys.ts';
import { renamesOf, requireColumn } from './naming.ts';
import { type EntryReader, readersOf } from './readers/readers.ts';
import { copyRows, dropStage, stageRows } from './stage.ts';
import { type Built, readBuilt, saveBuilt } from './state.ts';
import { finishNewTable, type Scope, store, typeBlankColumns } from './store.ts';
import { type Transact, withTurn } from './turn.ts';
import { firstRanked, fromAny, goneRows, heldKeys, type Staged, stampsOf, unionColumns, unionRows } from './union.ts';

/** How many readers connect while an earlier one is still being copied. */
const OPEN_AHEAD = 8;

interface Load {
  readonly context: Context;
  readonly table: ModelTable;
  readonly transact: Transact;
  readonly readers: readonly EntryReader[];
  readonly built: Built | undefined;
  readonly shape: Shape | undefined;
  readonly redefined: boolean;
  /** The stored columns that have a type of their own. */
  readonly typed: readonly Column[];
  /** Every temporary table made so far. */
  readonly stages: Sql[];
  onRows(count: number): void;
}

export function loadTable(context: Context, table: ModelTable): Promise<Filled> {
  const readers = readersOf(context, table.config.load ?? []);
  return withTurn(context, table.name, async (transact) => {
    const shape = await transact((writer) => shapeOf(writer, table.name));
    const built = await transact((writer) => readBuilt(writer, table.name));
    const typed = (shape?.columns ?? []).filter((column) => !built?.blankColumns.includes(column.name));
    const redefined = context.fullRefresh || built?.definition !== definitionOf(context, table);
    let read = 0;
    const onRows = (count: number): void => {
      read += count;
      context.progress(table.name, read);
    };
    const load: Load = { context, table, transact, readers, built, shape, redefined, typed, stages: [], onRows };
    const [only, second] = readers;
    if (only && !second && !shape && !context.database.embedded) return loadInPlace(load, await open(load, only));
    try {
      const { staged, failures } = await stageAll(load);
      const filled = await transact((writer) => merge(writer, load, staged, [...failures.keys()]));
      const warnings = [filled, ...staged.map((each) => each.extract)].flatMap((part) => part.warnings ?? []);
      return { ...filled, warnings, failures: [...failures.values()] };
    } finally {
      if (context.database.embedded) for (const stage of load.stages) await dropStage(transact, stage);
    }
  });
}

async function open(
  { context, table, readers, built, shape, redefined, typed }: Load,
  reader: EntryReader,
): Promise<Intake> {
  // When the entry that wins a key deletes it, the row of the next must be read again.
  const uncovers = table.config.on_conflict === 'first' && table.config.deletes && readers.length > 1;
  const previous = shape && !redefined && !uncovers ? built?.sources[reader.name] : undefined;
  return openIntake(context, table, reader, { previous, stored: context.fullRefresh ? [] : typed }).catch((cause) => {
    throw failureOf(reader, cause);
  });
}

function failureOf(reader: EntryReader, cause: unknown): Error {
  return reader.entry.file ? (cause as Error) : new Error(`Cannot read ${reader.name}: ${messageOf(cause)}`, { cause });
}

function save(writer: Writer, load: Load, sources: Record<string, SourceState>, blankColumns: string[]): Promise<void> {
  const { context, table } = load;
  const passed = !table.config.tests?.length;
  return saveBuilt(writer, {
    table: table.name,
    definition: definitionOf(context, table),
    sources,
    blankColumns,
    passed,
  });
}

/** A first load of one source needs no stage: nobody can see the table until it commits. */
function loadInPlace(load: Load, intake: Intake): Promise<Filled> {
  const { context, table } = load;
  const own = unionColumns([intake], []);
  const columns = [...own, ...stampsOf(table)];
  const stamps = Object.entries({
    _loaded_at: 'now()',
    _source: quoteLiteral(intake.reader.name),
    _placeholder: 'false',
  });
  const defaults = stamps.flatMap(([column, value]) =>
    namesOf(columns).includes(column) ? sql`alter ${name(column)} set default ${text(value)}` : [],
  );
  const filling = load.transact(async (writer) => {
    const into = relation(writer, table.name);
    const key = keyOf(table, [intake]);
    for (const column of key) requireColumn('key column', column, namesOf(columns));
    await shapeTable(writer, { name: table.name, key: [] }, columns);
    await run(writer, sql`alter table ${into} ${join(defaults)}`);
    const rows = await copyRows(writer, { ...intake, into, onRows: load.onRows }, context.signal).catch((cause) => {
      throw failureOf(intake.reader, cause);
    });
    await intake.extract.close();
    await finishNewTable(writer, { table, key, columns });
    const sources = { [intake.reader.name]: await stateAfter(writer, intake, into) };
    await save(writer, load, sources, namesOf(own.filter((column) => column.blank)));
    return { rows, warnings: intake.extract.warnings };
  });
  return filling.finally(() => intake.extract.close());
}

async function stageAll(load: Load): Promise<{ staged: Staged[]; failures: Map<string, string> }> {
  const { readers, context } = load;
  const staged: Staged[] = [];
  const failures = new Map<string, string>();
  const opening: Promise<PromiseSettledResult<Intake>[]>[] = [];
  try {
    for (const [index, reader] of readers.entries()) {
      for (const next of readers.slice(opening.length, index + OPEN_AHEAD))
        opening.push(Promise.allSettled([open(load, next)]));
      const [opened] = (await opening[index]) ?? [];
      try {
        if (opened?.status !== 'fulfilled') throw opened?.reason;
        staged.push(await stageIntake(load, opened.value));
      } catch (error) {
        if (!reader.shard || context.signal.aborted || failures.size === readers.length - 1) throw error;
        failures.set(reader.name, messageOf(error));
      }
    }
  } finally {
    for (const opened of (await Promise.all(opening)).flat()) {
      if (opened.status === 'fulfilled') await opened.value.extract.close();
    }
  }
  return { staged, failures };
}

async function stageIntake({ context, table, transact, stages, onRows }: Load, intake: Intake): Promise<Staged> {
  const newStage = (): Sql => {
    const stage = name('pg_temp', `baseview_${hashOf(table.name)}_${stages.length}`);
    stages.push(stage);
    return stage;
  };
  try {
    const stage = newStage();
    await stageRows(context, transact, { ...intake, into: stage, onRows });
    if (!intake.rows.partial || !table.config.deletes || !intake.extract.keys) return { ...intake, stage };
    const key = keyOf(table, [intake]);
    const rows = intake.extract.keys(
      intake.pairs.flatMap(([original, column]) => (key.includes(column) ? original : [])),
    );
    const keyStage = newStage();
    const columns = intake.columns.filter((column) => key.includes(column.name));
    await stageRows(context, transact, { rows, columns, into: keyStage, onRows() {} });
    return { ...intake, stage, keyStage };
  } catch (cause) {
    throw failureOf(intake.reader, cause);
  } finally {
    await intake.extract.close();
  }
}

async function merge(
  writer: Writer,
  load: Load,
  staged: readonly Staged[],
  failed: readonly string[],
): Promise<Filled> {
  const { context, table, built, typed } = load;
  const own = unionColumns(staged, typed);
  const columns = [...own, ...stampsOf(table)];
  const key = keyOf(table, staged);
  const wasBlank = own.filter((column) => !column.blank && built?.blankColumns.includes(column.name));
  await typeBlankColumns(writer, table, wasBlank);
  const sources = Object.fromEntries(
    Object.entries(built?.sources ?? {}).filter(([each]) => failed.includes(each) && !load.redefined),
  );
  for (const each of staged) sources[each.reader.name] = await stateAfter(writer, each, each.stage);
  for (const column of key) requireColumn('key column', column, namesOf(columns));
  const keyColumns = columns.filter((column) => key.includes(column.name));
  const scope = scopeOf(load, staged, failed, keyColumns);
  for (const each of staged)
    if (scope.kind === 'some' || table.config.deletes) await dropSuperseded(writer, load, each, key);
  const rows = await contested(writer, load, staged, failed, own, keyColumns);
  const strategy = context.fullRefresh ? 'sync_all_columns' : (table.config.on_schema_change ?? 'append_new_columns');
  const renames = renamesOf(staged.flatMap((each) => each.pairs));
  // A shard that failed may be the only one with some column.
  const safe = strategy === 'sync_all_columns' && failed.length ? 'append_new_columns' : strategy;
  const filled = await store(writer, {
    table,
    key,
    rows,
    columns,
    renames,
    scope,
    strategy: safe,
    retypes: load.redefined,
  });
  await save(writer, load, sources, namesOf(own.filter((column) => column.blank)));
  return filled;
}

function scopeOf(
  { context, table }: Load,
  staged: readonly Staged[],
  failed: readonly string[],
  key: readonly Column[],
): Scope {
  const { incremental, deletes } = table.config;
  const complete = staged.every((each) => !each.rows.partial);
  if (complete && (!incremental || deletes || context.fullRefresh)) {
    return { kind: 'all', keep: failed.length ? fromAny(failed) : undefined };
  }
  return { kind: 'some', gone: deletes ? goneRows(staged, failed, key) : undefined };
}

/** Files are read whole each time. A row from before the watermark gives way to a later one for its key. */
async function dropSuperseded(writer: Writer, load: Load, each: Staged, key: readonly string[]): Promise<void> {
  const { cursor, stage, reader, rows } = each;
  const watermark = load.redefined ? undefined : load.built?.sources[reader.name]?.watermark;
  const own = key.filter((column) => namesOf(each.columns).includes(column));
  if (!cursor || watermark === undefined || rows.partial || !reader.entry.file) return;
  const [older, newer] = [name('o', cursor.name), name('n', cursor.name)];
  await run(
    writer,
    sql`delete from ${stage} o where ${older} <= ${parameter(watermark, cursor.type)}
      and exists (select from ${stage} n where ${sameKey(own, 'o', 'n')} and ${newer} > ${older})`,
  );
}

/** The rows to store, once keys that several readers have are settled or refused. */
async function contested(
  writer: Writer,
  { table, readers: all, shape }: Load,
  staged: readonly Staged[],
  failed: readonly string[],
  columns: readonly Column[],
  key: readonly Column[],
): Promise<Sql> {
  const readers = all.map((reader) => reader.name);
  const rows = unionRows(staged, columns, readers);
  const sameKeyAsBefore = namesOf(key).every((column) => shape?.key.includes(column));
  const held = sameKeyAsBefore
    ? heldKeys({ staged, failed, readers, key, table: relation(writer, table.name) }, rows)
    : undefined;
  if (table.config.on_conflict === 'first' && key.length) return firstRanked(rows, namesOf(key), held);
  const list = nameList([...namesOf(key), '_source']);
  if (held)
    await checkKeys(
      writer,
      sql`(select ${list} from ${rows} a union all select ${list} from ${held} h)`,
      namesOf(key),
      true,
    );
  return rows;
}
