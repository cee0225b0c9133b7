import { FIRST_USER_OID } from '../db/catalog/relations.ts';
import type { Database } from '../db/database.ts';
import { firstValue } from '../db/send.ts';
import type { Model } from '../model/model.ts';
import { readCatalog } from './tables/read-tables.ts';

/** Changes when it is time to bind the model again. */
export async function catalogFingerprint(model: Model, database: Database): Promise<string> {
  return (await readCatalog(model, database)).fingerprint;
}

/**
 * Changes with anything but a table's own columns that can give an expression its type: functions, operators, casts,
 * collations, types and their labels, the columns of row types that are in use, and the search path.
 */
export async function definitionsFingerprint({ sql }: Database): Promise<string> {
  const versions = (rows: string): string => `(select array[count(*), sum(x.xmin::text::bigint)] from ${rows})`;
  const made = (catalog: string): string => `pg_catalog.${catalog} x where x.oid >= ${FIRST_USER_OID}`;
  const parts = [
    ...['pg_proc', 'pg_operator', 'pg_cast', 'pg_collation', 'pg_enum'].map(made),
    `${made('pg_namespace')} and nspname !~ '^pg_'`,
    `${made('pg_type')} and typrelid = 0 and typcategory <> 'A'`,
    `pg_catalog.pg_attribute x where attrelid = any (array(
      select typrelid from pg_catalog.pg_depend join pg_catalog.pg_type t on t.oid = refobjid
      where refclassid = 'pg_type'::regclass and refobjid >= ${FIRST_USER_OID} and classid <> 'pg_type'::regclass))`,
  ];
  return (await firstValue(sql, `select concat(current_schemas(false), ${parts.map(versions).join(', ')})`)) ?? '';
}
