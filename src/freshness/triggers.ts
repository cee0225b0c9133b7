// Statement triggers fire only for the table that a statement names. So a partitioned table has them on itself and on
// each of its partitions, and all log under its name.
import type { Database } from '../db/database.ts';
import { LOCKS, takeLock } from '../db/locks.ts';
import { isLockFailure, retry } from '../db/retry.ts';
import { prepared, run, selectRows } from '../db/send.ts';
import { groupBy } from '../query/collections.ts';
import { quoteLiteral, quoteName } from '../sql/print.ts';
import { handWriteTrigger, LACKS_HAND_WRITE_TRIGGER, type Relation, relationKey } from './change-log.ts';
import { partsSql, TRIGGER_EVENTS, triggerName, triggerNamesSql, untrackableSql } from './structure.ts';
import { FUNCTION_PREFIX, type TriggerFunction, type TriggerTarget, triggerFunction } from './trigger-function.ts';

export interface Tracking {
  readonly relation: Relation;
  /** The columns whose old and new values the log keeps, so that readers can tell which rows changed. */
  readonly columns: readonly string[];
}

export interface TrackingFailure {
  readonly relation: Relation;
  readonly error: unknown;
}

/** The table's writers queue behind a waiting CREATE TRIGGER, so it soon gives up, to be tried again later. */
const LOCK_WAIT_MS = 400;
const TRIES = 4;

const TRANSITIONS = {
  insert: 'referencing new table as new_rows',
  update: 'referencing old table as old_rows new table as new_rows',
  delete: 'referencing old table as old_rows',
  truncate: '',
};

/**
 * Before 15.14, 16.10 and 17.6, Postgres refuses to attach a table that has a trigger with transition tables. There a
 * partition's triggers go without, so that the application can detach it and attach it again.
 */
const ATTACHES_WITH_TRANSITIONS_SQL = `(select version >= case version / 10000 when 15 then 150014 when 16 then 160010 else 170006 end
  from cast(current_setting('server_version_num') as int) version)`;

/**
 * SQL over a partitioned `pg_class p`. Postgres refuses a write that it would route to a foreign partition if the table's
 * triggers have transition tables. A unique index rules such partitions out, and so does the lack of any wrapper.
 */
const MAY_GET_FOREIGN_PARTITION_SQL = `exists (select from pg_foreign_data_wrapper)
  and not exists (select from pg_index i where i.indrelid = p.oid and i.indisunique)`;

/** A table that has the triggers. */
export interface InstalledTracking extends Relation {
  /** The key under which they log: its own, or that of the table whose partition it is or was. */
  readonly logsAs: string;
  /** The function of each trigger, or an empty name for a trigger that is disabled or that 0.1.0 made. */
  readonly functions: readonly string[];
  readonly seesRows: boolean;
  /** The columns that it logs and that still exist. */
  readonly columns: readonly string[];
}

async function tablesWithTriggers({ sql, schemas }: Database): Promise<InstalledTracking[]> {
  const text = `
    select n.nspname as schema, c.relname as name,
      max(convert_from(btrim(t.tgargs, decode('00', 'hex')), getdatabaseencoding())) as "logsAs",
      array_agg(case when t.tgenabled = 'A' and t.tgnargs = 1 then p.proname::text else '' end) as functions,
      bool_or(t.tgnewtable is not null) as "seesRows",
      array(select attname::text from pg_attribute where attrelid = c.oid and not attisdropped
        intersect select json_array_elements_text(obj_description(max(p.oid), 'pg_proc')::json)) as columns
    from pg_trigger t join pg_class c on c.oid = t.tgrelid join pg_namespace n on n.oid = c.relnamespace
      join pg_proc p on p.oid = t.tgfoid
    where t.tgname in (${triggerNamesSql(schemas.state)}) group by 1, 2, c.oid`;
  const found = await selectRows<InstalledTracking>(sql, prepared(text));
  return found.map((each) => ({ ...each, logsAs: each.logsAs || relationKey(each) }));
}

const logsAsItself = (installed: InstalledTracking): boolean => installed.logsAs === relationKey(installed);

/** The tables that are tracked, without their partitions. */
export async function installedTracking(database: Database): Promise<InstalledTracking[]> {
  return (await tablesWithTriggers(database)).filter(logsAsItself);
}

/** A table that needs triggers for `root` to be tracked: that table itself, or a partition at any depth. */
interface Part extends Relation, TriggerTarget {
  readonly root: Relation;
}

/** By the root's key, each root first. Those that do not exist or cannot be tracked are left out. */
async function partsToTrack({ sql }: Database, roots: readonly Relation[]): Promise<Map<string, Part[]>> {
  const text = `
    select json_build_object('schema', n.nspname, 'name', c.relname) as root, pn.nspname as schema, p.relname as name,
      (p.oid = c.oid or ${ATTACHES_WITH_TRANSITIONS_SQL})
        and not (p.relkind = 'p' and ${MAY_GET_FOREIGN_PARTITION_SQL}) as "seesRows", p.relkind = 'p' as "isPartitioned"
    from (select distinct * from json_to_recordset($1) wanted (schema name, name name)) wanted
      join pg_namespace n on n.nspname = wanted.schema join pg_class c on c.relnamespace = n.oid and c.relname = wanted.name,
      lateral (select ${partsSql('c.oid')} as parts where ${untrackableSql()} is null offset 0) tree,
      unnest(tree.parts) part (oid) join pg_class p on p.oid = part.oid join pg_namespace pn on pn.oid = p.relnamespace
    order by c.oid, p.oid <> c.oid, p.oid`;
  const values = [JSON.stringify(roots.map(({ schema, name }) => ({ schema, name })))];
  const { parts } = await sql.begin('read only', async (tx) => {
    // Postgres overrates a recursive query so much that it would take time to compile this one.
    await run(tx, 'set local jit = off');
    return { parts: await selectRows<Part>(tx, prepared(text, values)) };
  });
  return new Map(groupBy(parts, ({ root }) => relationKey(root)).map((alike) => [relationKey(alike[0].root), alike]));
}

function installation(stateSchema: string, part: Part, routine: TriggerFunction): string[] {
  const table = relationKey(part);
  const call = `${quoteName(stateSchema, routine.name)}(${quoteLiteral(relationKey(part.root))})`;
  const triggers = TRIGGER_EVENTS.flatMap((event) => {
    const name = quoteName(triggerName(stateSchema, event));
    return [
      `create or replace trigger ${name} after ${event} on ${table} ${part.seesRows ? TRANSITIONS[event] : ''}
       for each statement execute function ${call}`,
      `alter table only ${table} enable always trigger ${name}`,
    ];
  });
  return [...routine.creation, ...triggers];
}

function removal(stateSchema: string, relation: Relation): string[] {
  return TRIGGER_EVENTS.map(
    (event) => `drop trigger if exists ${quoteName(triggerName(stateSchema, event))} on ${relationKey(relation)}`,
  );
}

/**
 * Makes the triggers in the database those that are wanted, and writes nothing if they already are. Those of the `spared`
 * tables stay as they are. With `repairOnly` all working triggers do, so that servers with different models do not keep
 * undoing each other's. Triggers that serve no table, such as those of a detached partition, always go.
 */
export async function syncTriggers(
  database: Database,
  wanted: readonly Tracking[],
  {
    repairOnly = false,
    spared = new Set(),
  }: { readonly repairOnly?: boolean; readonly spared?: ReadonlySet<string> } = {},
): Promise<TrackingFailure[]> {
  const { state } = database.schemas;
  const installed = new Map((await tablesWithTriggers(database)).map((each) => [relationKey(each), each]));
  const kept = [...installed.values()].filter((each) => logsAsItself(each) && (repairOnly || spared.has(each.logsAs)));
  const partsOf = await partsToTrack(database, [...wanted.map(({ relation }) => relation), ...kept]);
  const steps: (readonly [Relation, string[]])[] = [];
  for (const { relation, columns } of wanted) {
    for (const part of partsOf.get(relationKey(relation)) ?? []) {
      const routine = triggerFunction(state, columns, part);
      const present = installed.get(relationKey(part));
      const anyWillDo = repairOnly && present?.seesRows === part.seesRows;
      const working = present?.functions.filter((each) => (anyWillDo ? each !== '' : each === routine.name));
      if (working?.length !== TRIGGER_EVENTS.length || present?.logsAs !== relationKey(relation))
        steps.push([part, installation(state, part, routine)]);
    }
  }
  const needed = new Set([...partsOf.values()].flat().map(relationKey));
  for (const [key, relation] of installed) if (!needed.has(key)) steps.push([relation, removal(state, relation)]);

  const failures: TrackingFailure[] = [];
  for (const [relation, statements] of steps) {
    await alter(database, statements).catch((error: unknown) => failures.push({ relation, error }));
  }
  if (steps.length > 0) await dropUnusedFunctions(database);
  return failures;
}

/** Gives the tables that Baseview fills the trigger that logs writes by hand, if it has been removed or they are older than it. */
export async function repairHandWriteTriggers(database: Database): Promise<void> {
  if (database.citus) return;
  const { state, data } = database.schemas;
  const lacking = await selectRows<Relation>(database.sql, {
    text: `select n.nspname as schema, c.relname as name from pg_class c join pg_namespace n on n.oid = c.relnamespace
      where n.nspname = $1 and ${LACKS_HAND_WRITE_TRIGGER}`,
    values: [data],
  });
  // A table that is locked or gone is being written by Baseview, which adds the trigger too.
  for (const relation of lacking)
    await alter(database, handWriteTrigger(state, relationKey(relation)), 1).catch(() => {});
}

function alter(database: Database, statements: readonly string[], tries = TRIES): Promise<void> {
  return retry({ tries, when: isLockFailure, pauseMs: LOCK_WAIT_MS }, () =>
    database.sql.begin(async (tx) => {
      await takeLock(tx, LOCKS.triggers(database));
      await run(tx, [`set local lock_timeout = ${LOCK_WAIT_MS}`, ...statements].join(';\n'));
    }),
  );
}

/** Triggers under other names were made before this schema was renamed. They log nothing, and go with their functions. */
async function dropUnusedFunctions(database: Database): Promise<void> {
  const { state } = database.schemas;
  const unused = await database.sql<{ name: string }[]>`
    select p.proname as name from pg_proc p join pg_namespace n on n.oid = p.pronamespace
    where n.nspname = ${state} and starts_with(p.proname, ${FUNCTION_PREFIX})
      and not exists (select from pg_trigger t where t.tgfoid = p.oid
        and t.tgname = any(${TRIGGER_EVENTS.map((event) => triggerName(state, event))}::name[]))`;
  if (unused.length > 0)
    await alter(
      database,
      unused.map(({ name }) => `drop function if exists ${quoteName(state, name)}() cascade`),
    );
}
