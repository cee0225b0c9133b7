import type { Database } from '../db/database.ts';
import type { DatabaseSettings } from '../db/settings.ts';

/** The options that every command has. */
export interface CommonOptions {
  readonly model: string;
}

/** For commands that must run without a good model. */
export async function withDatabase<Result>(
  work: (database: Database) => Promise<Result>,
  overrides: DatabaseSettings = {},
): Promise<Result> {
  const [{ openDatabase }, { databaseSettings }] = await Promise.all([
    import('../db/open.ts'),
    import('../db/settings.ts'),
  ]);
  const database = await openDatabase({ ...databaseSettings(), ...overrides });
  try {
    return await work(database);
  } finally {
    await database.close();
  }
}
