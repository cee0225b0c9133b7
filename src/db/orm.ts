import { drizzle, type PostgresJsDatabase } from 'drizzle-orm/postgres-js';
import type { Sql, TransactionSql } from 'postgres';

const TIME_TYPES_AS_TEXT = { 1082: null, 1114: null, 1184: null, 1115: null, 1182: null, 1185: null };

/** Drizzle over a pool, or inside a transaction that the driver began. */
export function ormOn(sql: Sql | TransactionSql): PostgresJsDatabase {
  return drizzle({ client: clientFor(sql) });
}

/** Drizzle overwrites the parsers of the client that it is given. This one applies them to Drizzle's queries alone. */
function clientFor(sql: Sql | TransactionSql): Sql {
  const nested = (work: (client: Sql) => unknown) => (sql as Sql).begin((inner) => work(clientFor(inner)));
  const unsafe = (...query: Parameters<Sql['unsafe']>) => sql.unsafe(...query).parsers(TIME_TYPES_AS_TEXT);
  return { options: { parsers: {}, serializers: {} }, unsafe, begin: nested, savepoint: nested } as unknown as Sql;
}
