import type { Relation } from '../../freshness/change-log.ts';
import { forgetChangedRows } from '../../freshness/changed-rows.ts';
import type { Model, ModelTable } from '../../model/model.ts';
import { related } from '../../model/selection.ts';
import { sharesEvents } from '../../model/shared-origins.ts';
import { suggest } from '../../model/suggest.ts';
import { changesName, companionNames, snapshotsName } from '../../model/table-kind.ts';
import { badQuery } from '../../query/errors.ts';
import { quoteLiteral } from '../../sql/print.ts';
import { and, name, sql, text } from '../../sql/tree.ts';
import { structureOf } from '../../tables/structure.ts';
import { deleteRows } from '../../tables/upsert.ts';
import { lockTable, type Writer, write } from '../../tables/writer.ts';
import { landPending } from '../replicate/replicate.ts';
import { EVENT_ID, eraseKey } from '../webhooks/erase.ts';
import type { RunContext } from './context.ts';
import { refreshRollups } from './runner.ts';
import { forgetFailingRows } from './tests/outcomes.ts';

export interface Purged {
  /** The rows erased from each table that is kept under the name, and from keyless tables of the same webhook. */
  readonly rows: ReadonlyMap<string, number>;
  /** Given for a webhook table, whose own row and lists go with them. */
  readonly events?: number;
  /** Tables made from it, or from its events, that store rows of their own, and so may still hold the key's. */
  readonly copies: readonly string[];
  /** What may still hold the key, or bring it back. */
  readonly failures: readonly string[];
}

/** Erases one key from a table and from all that is kept for it, in one transaction and leaving no version behind. */
export async function purge(context: RunContext, tableName: string, key: readonly string[]): Promise<Purged> {
  const { database, model, webhooks } = context;
  const table = model.tables.get(tableName);
  if (!table) throw badQuery(`Unknown table "${tableName}". ${suggest(tableName, model.tables.keys()) ?? ''}`.trim());
  // Other tables must take their own rows from an event before it is erased.
  await webhooks.catchUp([...model.tables.keys()], { all: true });
  // A change that still waited in the source's log would write the key into the history again.
  const unread = table.isReplicated ? await landPending(context, table) : [];
  const erased = await write(database, model.settings.time_zone, async (writer) => {
    const outcome = await erase(writer, model, table, key);
    await forgetChangedRows(writer, database, relationsOf(context, table, [...outcome.rows.keys()]));
    return outcome;
  });
  // A rollup that this model does not name would not be refreshed, and may hold the key, so it goes now.
  const stale = (await refreshRollups(context, { dropUnused: true })).flatMap((step) =>
    step.errors.map((text) => `${step.table}: ${text}`),
  );
  const copies = copiesOf(model, table).filter((copy) => !erased.rows.has(copy));
  return { ...erased, copies, failures: [...unread, ...stale] };
}

/** The relations whose logged keys may include a purged one: the table's, its lists', and the others that were erased from. */
function relationsOf({ database, models }: RunContext, table: ModelTable, erased: readonly string[]): Relation[] {
  const names = [table.name, ...erased];
  const bound = [...models.current().tables.values()].filter(({ modelTable }) => names.includes(modelTable));
  return [
    ...names.map((each) => ({ schema: database.schemas.data, name: each })),
    ...bound.flatMap(({ relation }) => relation ?? []),
  ];
}

function copiesOf(model: Model, table: ModelTable): string[] {
  const tables = [...model.tables.values()];
  const siblings = tables.filter((each) => sharesEvents(each, table)).map((each) => each.name);
  const dependents = related(model, [table.name, ...siblings], 'dependents');
  return tables
    .filter((each) => each !== table && dependents.has(each.name) && (each.isStored || each.config.snapshot))
    .map((each) => each.name);
}

async function erase(
  writer: Writer,
  model: Model,
  table: ModelTable,
  values: readonly string[],
): Promise<Pick<Purged, 'rows' | 'events'>> {
  const isWebhook = table.origin === 'webhook';
  // What an earlier model kept is erased too, unless the name is now another table's.
  const kept = companionNames(table.name);
  const names = [...(table.isStored ? [table.name] : []), ...kept.filter((each) => !model.tables.has(each))];
  if (table.origin === 'load') await lockTable(writer, changesName(table.name));
  if (!isWebhook) await lockTable(writer, table.name);
  const stored: string[] = [];
  for (const each of names) if ((await structureOf(writer, each))?.kind === 'table') stored.push(each);
  const [first] = stored;
  if (!first) throw badQuery(`Baseview stores no rows of "${table.name}", so it has none to erase.`);
  const byEvent = isWebhook && !table.config.key;
  const columns = byEvent
    ? [EVENT_ID]
    : (table.config.key ?? (await structureOf(writer, first))?.key.filter((column) => column !== '_as_of') ?? []);
  if (!columns.length) throw badQuery(`"${table.name}" has no key to erase by.`);
  if (columns.length !== values.length)
    throw badQuery(`The key of "${table.name}" is (${columns.join(', ')}). Give --key once for each column, in order.`);
  const isKey = and(columns.map((column, place) => sql`${name('t', column)} = ${asWritten(values[place])}`));
  // `eraseKey` takes a webhook table's lock, so it must come before anything else touches that table.
  const erased = isWebhook ? await eraseKey(writer, table.name, values) : undefined;
  await lockTable(writer, snapshotsName(table.name));
  const rows = new Map(erased?.keyless);
  const left = isWebhook ? stored.filter((each) => each !== table.name && !rows.has(each)) : stored;
  for (const each of left) rows.set(each, await deleteRows(writer, { name: each, key: [] }, isKey));
  await forgetFailingRows(writer);
  return { rows, events: erased?.events };
}

/** As a literal, so that Postgres reads it as the column's type and the driver converts nothing. */
const asWritten = (value = '') => text(quoteLiteral(value));
