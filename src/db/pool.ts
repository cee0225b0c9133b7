import postgres, { type Options, type Sql } from 'postgres';

const JSON_TYPES = [114, 3802];

export type PoolOptions = Options<Record<string, never>>;

/** A pool on which a string parameter always reaches Postgres as it is, even where the query expects JSON. */
export function createPool(url: string | undefined, options: PoolOptions): Sql {
  const settings: PoolOptions = {
    onnotice: () => {},
    // The default grows to 20 seconds, which would outlast a restart of Postgres.
    backoff: (attempt) => Math.min(0.05 * attempt, 1),
    // A pooler passes on only these few; anything else is set inside a transaction.
    connection: { application_name: 'baseview', DateStyle: 'ISO', TimeZone: 'UTC' },
    ...options,
  };
  const sql = url === undefined ? postgres(settings) : postgres(url, settings);
  for (const type of JSON_TYPES) {
    sql.options.serializers[type] = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
  }
  return sql;
}
