import type { Generation } from '../../bind/generation.ts';
import type { Database } from '../../db/database.ts';
import { stateOf } from '../../db/state/tables.ts';
import { rollupsOf } from '../../plan/rollup/definition.ts';

export interface Rollup {
  readonly name: string;
  readonly view: string;
  readonly rows: number | undefined;
  readonly refreshedAt: Date | undefined;
  readonly error: string | undefined;
}

/** `failures` has the reason for each rollup whose latest refresh failed. */
export async function listRollups(
  database: Database,
  generation: Generation,
  failures: ReadonlyMap<string, string> | undefined,
): Promise<Rollup[]> {
  const { rollupStates } = stateOf(database);
  const states = database.writable ? await database.orm.select().from(rollupStates) : [];
  return rollupsOf(generation).map(({ name, parts: wanted }) => {
    const view = generation.model.rollups.get(name)?.view ?? '';
    const parts = states.filter(({ storage }) => wanted.some((part) => part.storage === storage));
    const [newest] = parts.toSorted((a, b) => Number(b.refreshedAt) - Number(a.refreshedAt));
    const rows = newest && parts.reduce((sum, { rowCount }) => sum + rowCount, 0);
    return { name, view, rows, refreshedAt: newest?.refreshedAt, error: failures?.get(name) };
  });
}
