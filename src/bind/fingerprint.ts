import type { Database } from '../db/database.ts';
import type { Model } from '../model/model.ts';
import { relationsQuery } from './catalog.ts';
import { wantedRelations } from './shapes.ts';

/** Changes when the model's tables appear, go, or change their columns, types or keys: when it is time to bind again. */
export async function catalogFingerprint(model: Model, database: Database): Promise<string> {
  const { sql } = database;
  const [row] = await sql`
    select encode(sha256(convert_to(coalesce(string_agg(relation, ''), ''), 'UTF8')), 'hex') as fingerprint
    from (${relationsQuery(sql, wantedRelations(model, database))}) as relations`;
  return row?.fingerprint;
}
