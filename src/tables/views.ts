// Postgres will not change a column that a view reads, and a view's `*` does not follow new columns.
// So the views over a table are dropped and made again in the transaction that changes it.

import { readTable } from '../db/catalog/tables.ts';
import { isLockFailure, retry } from '../db/retry.ts';
import { firstValue, run, sqlState } from '../db/send.ts';
import { printInline, quoteLiteral } from '../sql/print.ts';
import { name, parameter, sql, text } from '../sql/tree.ts';
import { changed, oidOf, relation, savepoint, type Writer } from './writer.ts';

/** A view's comment holds the SQL that it was made from; the catalog has it only with `*` and casts written out. */
const MADE_FROM = 'Made by Baseview from:\n';

const HAS_DEPENDENTS = '2BP01';
const NO_SUCH_RELATION = '42P01';

interface SavedView {
  readonly schema: string;
  readonly name: string;
  /** Null for a view that someone else made. */
  readonly madeFrom: string | null;
  readonly definition: string;
  readonly options: string | null;
  /** Statements that give back its owner, grants and comments. */
  readonly restore: string[];
}

/** The views that read a relation however indirectly, and the relation itself if it is a view; each after its inputs. */
function viewsOver(writer: Writer, table: string, onlyThroughOurs: boolean): Promise<SavedView[]> {
  return writer.tx<SavedView[]>`
    with recursive reading (oid, depth) as (
      select to_regclass(${printInline(relation(writer, table))})::oid, 0
      union
      select r.ev_class, depth + 1 from reading
      join pg_depend d on d.refclassid = 'pg_class'::regclass and d.refobjid = reading.oid
      join pg_rewrite r on d.classid = 'pg_rewrite'::regclass and r.oid = d.objid and r.ev_class <> reading.oid
      where depth > 0 or not ${onlyThroughOurs} or starts_with(obj_description(r.ev_class, 'pg_class'), ${MADE_FROM})
    )
    select n.nspname as schema, c.relname as name, pg_get_viewdef(c.oid) as definition,
      array_to_string(c.reloptions, ', ') as options,
      case when starts_with(note, ${MADE_FROM}) then substr(note, ${MADE_FROM.length + 1}::int) end as "madeFrom",
      array(
        select format('grant %s%s on %s to %s%s', g.privilege_type, acl.columns, qualified,
          case g.grantee when 0 then 'public' else g.grantee::regrole::text end,
          case when g.is_grantable then ' with grant option' end)
        from (
          select c.relacl, '' union all
          select attacl, format(' (%I)', attname) from pg_attribute where attrelid = c.oid
        ) acl (entries, columns), aclexplode(acl.entries) g
        union all
        select format('comment on view %s is %L', qualified, note) where not starts_with(note, ${MADE_FROM})
        union all
        select pg_get_triggerdef(t.oid) from pg_trigger t where t.tgrelid = c.oid
        union all
        select format('alter view %s owner to %s', qualified, c.relowner::regrole)
      ) as restore
    from (select oid, max(depth) as depth from reading group by oid) found
    join pg_class c on c.oid = found.oid and c.relkind = 'v'
    join pg_namespace n on n.oid = c.relnamespace,
    obj_description(c.oid, 'pg_class') note, format('%I.%I', n.nspname, c.relname) qualified
    order by found.depth, c.oid`;
}

export async function createView(writer: Writer, view: string, definition: string): Promise<void> {
  await run(writer, sql`create view ${relation(writer, view)} as ${text(definition)}`);
  await run(writer, sql`comment on view ${relation(writer, view)} is ${text(quoteLiteral(MADE_FROM + definition))}`);
}

/** The SQL that one of Baseview's views was made from. */
export async function viewDefinition(writer: Writer, view: string): Promise<string | undefined> {
  const note = await firstValue(writer, sql`select obj_description(${oidOf(relation(writer, view))}, 'pg_class')`);
  return note?.startsWith(MADE_FROM) ? note.slice(MADE_FROM.length) : undefined;
}

async function restoreView(writer: Writer, view: SavedView, definition: string): Promise<void> {
  if (view.madeFrom === null) {
    const options = text(view.options ? `with (${view.options})` : '');
    await run(writer, sql`create view ${name(view.schema, view.name)} ${options} as ${text(definition)}`);
  } else await createView(writer, view.name, definition);
  for (const statement of view.restore) await run(writer, text(statement));
}

/**
 * A view that the model has since changed or removed may stay dropped, and so may the model's views over it, which the
 * build goes on to make. Any other that no longer works stops the change.
 */
async function recreate(writer: Writer, view: SavedView, table: string): Promise<void> {
  const saved = view.madeFrom ?? view.definition;
  const wanted = view.madeFrom !== null && writer.views ? writer.views.get(view.name) : saved;
  for (const definition of new Set([wanted ?? saved, saved])) {
    try {
      return await savepoint(writer, (inner) => restoreView(inner, view, definition));
    } catch (cause) {
      if (isLockFailure(cause)) throw cause;
      if (wanted !== saved || (view.madeFrom !== null && sqlState(cause) === NO_SUCH_RELATION)) continue;
      const reason = (cause as Error).message;
      throw new Error(`Changing the columns of ${table} would break the view ${view.name}: ${reason}`, { cause });
    }
  }
}

interface Change {
  readonly table: string;
  /** Other people's views are then left alone where they can be. */
  readonly onlyAdds?: boolean;
  /** If the table is itself a view, it has been dropped by then. */
  apply(writer: Writer): Promise<void>;
}

/** Changes a relation's structure, and re-creates the views over it. */
export function changeUnderViews(outer: Writer, { table, onlyAdds = false, apply }: Change): Promise<void> {
  return changeTogether(outer, async (writer) => {
    const views = await viewsOver(writer, table, onlyAdds);
    for (const view of views.toReversed()) await run(writer, sql`drop view ${name(view.schema, view.name)}`);
    await apply(writer);
    const own =
      views[0]?.schema === writer.database.schemas.data && views[0].name === table ? views.shift() : undefined;
    if (own && (await viewDefinition(writer, table))) {
      for (const statement of own.restore) await run(writer, text(statement));
    }
    for (const view of views) await recreate(writer, view, table);
    await changed(writer, table);
  });
}

/** Shorter than Postgres's default `deadlock_timeout`, so that it is never a reader that gives way. */
const LOCK_WAIT = '400ms';
const PATIENCE_MINUTES = 5;

/**
 * Runs DDL on any number of relations. If it waited behind one slow query it would hold up every query behind it, so
 * it gives up all its locks and starts again.
 */
export async function changeTogether(outer: Writer, work: (writer: Writer) => Promise<void>): Promise<void> {
  if (outer.givesWay) return work(outer);
  const usual = await firstValue(outer, sql`select current_setting('lock_timeout')`);
  const setWait = (writer: Writer, wait = '0') =>
    run(writer, sql`select set_config('lock_timeout', ${parameter(wait)}, true)`);
  const giveUp = (cause: unknown): Error => {
    const advice = 'End the long query or transaction that holds it, and try again.';
    const message = `The table was in use for ${PATIENCE_MINUTES} minutes, so it could not be changed. ${advice}`;
    return new Error(message, { cause });
  };
  return retry({ forMs: PATIENCE_MINUTES * 60_000, when: isLockFailure, pauseMs: 300, giveUp }, () =>
    savepoint(outer, async (writer) => {
      await setWait(writer, LOCK_WAIT);
      await work({ ...writer, givesWay: true });
      await setWait(writer, usual);
    }),
  );
}

/**
 * Drops what an earlier model or release left under the name of a table that is now planned from its SQL, along with
 * Baseview's own views over it. Someone else's view is never dropped: it stays, with what it reads, and is warned of.
 */
export async function retireView(outer: Writer, table: string): Promise<string[]> {
  const kind = (await readTable(outer, relation(outer, table)))?.kind;
  if (!kind) return [];
  try {
    await changeTogether(outer, async (writer) => {
      const views = await viewsOver(writer, table, false);
      const ours = views.filter(({ madeFrom }) => madeFrom !== null).toReversed();
      for (const view of ours) await run(writer, sql`drop view ${name(view.schema, view.name)}`);
      if (kind !== 'view') await run(writer, sql`drop table ${relation(writer, table)}`);
      await changed(writer, table);
    });
    return [];
  } catch (error) {
    if (sqlState(error) !== HAS_DEPENDENTS) throw error;
    const leftover = `${outer.database.schemas.data}.${table}`;
    const { detail } = error as { detail?: string };
    return [
      `Baseview no longer reads or updates ${leftover}, but cannot drop it: ${detail}. Move that off it, and drop it.`,
    ];
  }
}
