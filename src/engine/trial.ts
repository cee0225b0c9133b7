// Runs plans of a model that is on trial, for `diff` and `test`. Nothing is cached or logged, and no rollup is read.
import type { Database } from '../db/database.ts';
import type { TextRow } from '../db/send.ts';
import type { Settings } from '../model/schema/settings.ts';
import type { Plan } from '../plan/plan.ts';
import { print } from '../sql/print.ts';
import { sql, text } from '../sql/tree.ts';
import { notUnique } from './cache/key-checks.ts';
import { asBaseviewError, tooLarge } from './errors.ts';
import { evaluationSettings, localSettingsSql, type ReadTransaction, readTransaction } from './transaction.ts';

export interface Trial {
  readonly plan: Pick<Plan, 'statement' | 'keyChecks'>;
  readonly settings: Settings;
}

/** Gives the rows of each plan. All read one snapshot, so rows that are written meanwhile make no difference between them. */
export async function runTrials(database: Database, trials: readonly [Trial, ...Trial[]]): Promise<TextRow[][]> {
  const { settings } = trials[0];
  const connection = await database.reader.reserve();
  const transaction = readTransaction({ database, connection, settings, reads: [], signal: undefined });
  try {
    const results: TextRow[][] = [];
    for (const trial of trials) results.push(await runTrial(transaction, trial));
    return results;
  } catch (error) {
    throw asBaseviewError(error);
  } finally {
    await transaction.end();
  }
}

async function runTrial(transaction: ReadTransaction, { plan, settings }: Trial): Promise<TextRow[]> {
  const [, rows = [], ...duplicates] = await transaction.send([
    { text: `select ${localSettingsSql(evaluationSettings(settings))}` },
    print(sql`select * from (${plan.statement}) answer limit ${text(String(settings.max_rows + 1))}`),
    ...plan.keyChecks.map(({ statement }) => print(statement)),
  ]);
  for (const [index, check] of plan.keyChecks.entries()) {
    const duplicate = duplicates[index]?.[0];
    if (duplicate) throw notUnique(check, duplicate);
  }
  if (rows.length > settings.max_rows) throw tooLarge(settings.max_rows);
  return [...rows];
}
