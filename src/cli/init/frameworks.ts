import type { SurveyedTable } from '../../db/catalog/survey.ts';
import type { ModelFile } from '../../model/model.ts';

/** The frameworks that write `timestamp` columns in UTC, by a table that only they make. */
const WRITES_UTC: ReadonlyMap<string, string> = new Map([
  ['ar_internal_metadata', 'Rails'],
  ['_prisma_migrations', 'Prisma'],
]);

const BOOKKEEPING =
  /^(ar_internal_metadata|_*(prisma|drizzle|schema|django|knex)_migrations(_lock)?|flyway_schema_history|alembic_version|databasechangelog(lock)?|goose_db_version|SequelizeMeta|__EFMigrationsHistory)$/;

/** Whether a migration tool keeps its own records in the table. */
export function isBookkeeping({ name }: SurveyedTable): boolean {
  return BOOKKEEPING.test(name);
}

export function settingsFiles(tables: readonly SurveyedTable[]): ModelFile[] {
  const framework = tables.map(({ name }) => WRITES_UTC.get(name)).find(Boolean);
  if (!framework) return [];
  const comment = `${framework} writes its timestamp columns in UTC. With this, they follow time_zone and a query's timeZone.`;
  // No table's file starts with an underscore.
  return [{ path: '_settings.yml', text: `settings:\n  # ${comment}\n  timestamp_zone: UTC\n` }];
}
