// A saved query that has `expect` is a test.
import { stripVTControlCharacters } from 'node:util';
import { accessFor } from '../../access/access.ts';
import { checkQueries, planInput } from '../../api/named-queries.ts';
import type { Generation } from '../../bind/generation.ts';
import { runTrials } from '../../engine/trial.ts';
import { withDerivedComputed } from '../../model/computed.ts';
import type { Model } from '../../model/model.ts';
import type { QueryTest } from '../../model/schema/queries.ts';
import { BaseviewError } from '../../query/errors.ts';
import { bind } from '../../server/model/binding.ts';
import type { ReadingRuntime } from '../../server/runtime.ts';
import { comparableRows } from '../comparable-rows.ts';
import { callerOf } from '../query/caller.ts';
import { describeFailure } from '../report.ts';
import { counted } from '../wording.ts';
import { differences } from './expected.ts';
import { withGivenDerived, withGivenRelations } from './given.ts';

/** Runs the tests of these names and prints their outcomes. Gives whether all passed. */
export async function testQueries(runtime: ReadingRuntime, names: readonly string[]): Promise<boolean> {
  const served = runtime.models.current();
  const problems = checkQueries(served);
  const bindAnew = async (model: Model): Promise<Generation> =>
    (await bind({ model, problems: [] }, runtime.database)).generation;
  let computed: Generation | undefined;

  /** Derived tables must follow from the given rows, whatever is stored. */
  async function generationFor({ given }: QueryTest): Promise<Generation> {
    if (given.size === 0) return served;
    computed ??= await bindAnew(withDerivedComputed(served.model));
    const model = withGivenDerived(computed, given);
    return model === computed.model ? computed : bindAnew(model);
  }

  async function faultsOf(input: object, test: QueryTest): Promise<string[]> {
    const generation = await generationFor(test);
    const caller = callerOf({ as: test.as, claim: test.claims }, generation.profiles.keys());
    const planned = planInput(input, accessFor(generation, caller));
    if (planned instanceof BaseviewError) throw planned;
    if (test.given.size === 0) await runtime.readyToRead(planned.plan.tables);
    const plan = withGivenRelations(planned.plan, generation, test.given);
    const [rows = []] = await runTrials(runtime.database, [{ plan, settings: generation.model.settings }]);
    return differences(test, planned, comparableRows(rows, plan));
  }

  let failed = 0;
  for (const name of names) {
    const { input, test } = served.model.queries.get(name) ?? {};
    if (!input || !test) continue;
    const mistakes = problems.filter(({ at }) => at[0] === 'queries' && at[1] === name);
    const faults = mistakes.length
      ? mistakes.map(({ message, hint }) => (hint ? `${message}. ${hint}` : message))
      : await faultsOf(input, test).catch((error: unknown) => describeFailure(error).split('\n'));
    if (faults.length > 0) failed++;
    console.log(`${faults.length > 0 ? 'failed' : 'ok    '}   query ${name}`);
    for (const fault of faults) console.log(`         ${stripVTControlCharacters(fault)}`);
  }
  console.log(`\n${names.length - failed} of ${counted(names.length, 'query test')} passed`);
  return failed === 0;
}
