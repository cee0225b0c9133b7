// When a webhook table last took an event. Only its rows can tell: it leaves out some of its webhook's events by their
// type, some by its filter, and sets others aside.
import type { Database } from '../../db/database.ts';
import { selectRows } from '../../db/send.ts';
import { remember } from '../../query/collections.ts';
import { quoteName } from '../../sql/print.ts';

/** Finding out reads the whole table, and the studio keeps asking. So an answer stands for this many times what it took. */
const REST_FACTOR = 20;

interface Reading {
  readonly receivedAt: Promise<Date | null>;
  standsUntil: number;
}

const readings = new WeakMap<Database, Map<string, Reading>>();

export function newestRowAt(database: Database, table: string): Promise<Date | null> {
  const known = remember(readings, database, () => new Map<string, Reading>());
  const startedAt = performance.now();
  const last = known.get(table);
  if (last && startedAt < last.standsUntil) return last.receivedAt;
  const rest = (): void => {
    reading.standsUntil = startedAt + REST_FACTOR * (performance.now() - startedAt);
  };
  const reading: Reading = { receivedAt: read(database, table).finally(rest), standsUntil: Infinity };
  known.set(table, reading);
  return reading.receivedAt;
}

async function read({ reader, schemas }: Database, table: string): Promise<Date | null> {
  const query = `select (extract(epoch from max(_received_at)) * 1000)::float8 as at from ${quoteName(schemas.data, table)}`;
  const [row] = await selectRows<{ at: number | null }>(reader, query);
  return row?.at ? new Date(row.at) : null;
}
