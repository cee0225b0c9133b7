import type { Database } from '../db/database.ts';
import type { DatabaseSettings } from '../db/settings.ts';
import type { Runtime } from '../server/runtime.ts';

/** The options that every command has. */
export interface CommonOptions {
  readonly model: string;
}

export async function withRuntime<Result>(
  options: CommonOptions & { readonly fullRefresh?: boolean },
  work: (runtime: Runtime) => Promise<Result>,
): Promise<Result> {
  const [{ openRuntime }, { createLog }] = await Promise.all([
    import('../server/runtime.ts'),
    import('../server/log.ts'),
  ]);
  const runtime = await openRuntime({
    model: options.model,
    retypes: options.fullRefresh,
    log: createLog(process.env, { level: 'warn', format: 'text' }),
  });
  try {
    await runtime.prepare();
    const result = await work(runtime);
    await runtime.verify();
    return result;
  } finally {
    await runtime.close();
  }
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
