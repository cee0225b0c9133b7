// Looks for rows without a parent, in the background, so that the planner relies only on foreign keys that hold.
import { confirmedKeysOf, type DeclaredKey, type KeySide } from '../../db/catalog/confirmed-keys.ts';
import { SMALL_TABLE_ROWS } from '../../db/catalog/latest.ts';
import { type Loop, startLoop } from '../../db/loop.ts';
import { firstValue, run } from '../../db/send.ts';
import { writeCountsSql } from '../../freshness/structure.ts';
import { certain } from '../../query/collections.ts';
import { and, name, type Sql, sql } from '../../sql/tree.ts';
import type { Runtime } from '../runtime.ts';

interface Search {
  readonly writeCounts: string | undefined;
  readonly searchedAt: number;
}

const PAUSE_MS = 2000;
/** A round that searches again is followed by this many times its length without one. */
const REST_FACTOR = 50;
/** A standby counts no writes, so a key is searched again after this long in any case. */
const LONGEST_MS = 10 * 60_000;

export function confirmForeignKeys({ database, models, log }: Pick<Runtime, 'database' | 'models' | 'log'>): Loop {
  const keys = confirmedKeysOf(database.sql);
  const searches = new Map<string, Search>();
  let restsUntil = 0;

  async function searchIfDue(key: DeclaredKey, signal: AbortSignal): Promise<void> {
    const { version, child, parent } = key;
    // The counts come first, so that every write which the search misses raises them later.
    const writeCounts = await firstValue(
      database.sql,
      `select ${writeCountsSql([child.relation.oid, parent.relation.oid])}`,
    );
    const last = searches.get(version);
    if (last && last.writeCounts === writeCounts && performance.now() - last.searchedAt < LONGEST_MS) return;
    const limited = database.backend.withTimeLimit(database.sql, models.current().model.settings.query_timeout);
    const orphans = await run(limited, orphanSql(key))
      .signal(signal)
      .catch(() => undefined);
    if (orphans?.length && (!last || keys.holding.has(version)))
      log.warn({ table: child.relation.name, columns: child.end.columns }, 'Some rows break a foreign key');
    if (orphans?.length === 0) keys.holding.add(version);
    else if (keys.holding.delete(version) && !signal.aborted) await models.refresh();
    searches.set(version, { writeCounts, searchedAt: performance.now() });
  }

  async function step(signal: AbortSignal): Promise<void> {
    // Skipping a join saves a small table nothing.
    const wanted = keys.declared.filter(({ child }) => (child.relation.estimatedRows ?? 0) > SMALL_TABLE_ROWS);
    const versions = new Set(wanted.map(({ version }) => version));
    for (const version of searches.keys()) {
      if (versions.has(version)) continue;
      searches.delete(version);
      keys.holding.delete(version);
    }
    const startedAt = performance.now();
    const isResting = startedAt < restsUntil;
    const due = wanted.filter(({ version }) => !(isResting && searches.has(version)));
    if (due.length === 0) return;
    for (const key of due) if (!signal.aborted) await searchIfDue(key, signal);
    if (!isResting) restsUntil = performance.now() + REST_FACTOR * (performance.now() - startedAt);
    if (!signal.aborted) await models.refresh();
  }

  const loop = startLoop({
    step,
    pauseMs: PAUSE_MS,
    immediate: true,
    whileActive: database.activity,
    onFailure: (err) => log.warn({ err }, 'Could not confirm the foreign keys'),
  });
  loop.done.then(models.onChange(() => loop.wake()));
  return loop;
}

/** A row with a null in its key needs no parent. */
function orphanSql({ child, parent }: DeclaredKey): Sql {
  const table = ({ relation }: KeySide): Sql => name(relation.schema, relation.name);
  const own = child.end.columns.map((column) => name('child', column));
  const matches = own.map(
    (column, place) => sql`${name('parent', certain(parent.end.columns[place], 'a column'))} = ${column}`,
  );
  // A count is planned for reading everything, which is what it comes to where the key holds.
  return sql`select from ${table(child)} as child where ${and(own.map((column) => sql`${column} is not null`))}
    and not exists (select from ${table(parent)} as parent where ${and(matches)}) having count(*) > 0`;
}
