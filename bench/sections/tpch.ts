import { deepStrictEqual, ok } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { run as send } from '../../src/db/send.ts';
import { comparableRows } from '../../test/plan/comparable.ts';
import { TPCH_MODEL } from '../../test/plan/tpch/data.ts';
import { tpchQuestions } from '../../test/plan/tpch/questions.ts';
import type { Bench } from '../bench.ts';
import { geometricMean, timed } from '../measure.ts';
import { statementOf } from '../statement.ts';

const ROUNDS = 7;
/** A server confirms the foreign keys as it starts. */
const CONFIRMING_MS = 3000;

/**
 * Baseview's SQL and the reference are timed on one direct connection, and the whole request through HTTP with the cache
 * off. The three take turns, so that a slow moment hits them alike. No table is tracked, so none is copied.
 */
export async function run(bench: Bench): Promise<void> {
  const project = await bench.tpch();
  project.write('semantic/model.yml', `${TPCH_MODEL}settings: { cache_megabytes: 0 }`);
  const server = await bench.serve(project);
  await sleep(CONFIRMING_MS);
  const rows: (Record<string, string | number> & Record<'Ratio' | 'Ratio of that', number>)[] = [];
  for (const [number, graphql, sql] of tpchQuestions(bench.tpchScale)) {
    const reference = comparableRows(await project.rows(sql));
    ok(reference.length > 0, `Q${number} has no rows.`);
    deepStrictEqual(comparableRows(await server.rows(graphql)), reference, `Q${number} differs from its reference.`);
    const statement = await statementOf(server, graphql);
    const [own = 0, byHand = 0, request = 0] = await mediansInTurn(
      [() => send(project.sql, statement), () => send(project.sql, { text: sql }), () => server.ask(`{ ${graphql} }`)],
      ROUNDS,
    );
    rows.push({
      Query: `Q${number}`,
      "Baseview's SQL, ms": own,
      'Reference, ms': byHand,
      Ratio: own / byHand,
      'Through HTTP, ms': request,
      'Ratio of that': request / byHand,
    });
  }
  const means = (['Ratio', 'Ratio of that'] as const).map((ratio) => [
    ratio,
    geometricMean(rows.map((row) => row[ratio])),
  ]);
  bench.table([...rows, { Query: 'Geometric mean', ...Object.fromEntries(means) }]);
}

async function mediansInTurn(steps: readonly (() => PromiseLike<unknown>)[], rounds: number): Promise<number[]> {
  const times = steps.map((): number[] => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, step] of steps.entries()) times[index]?.push(await timed(step));
  return times.map((each) => each.toSorted((a, b) => a - b)[Math.floor(rounds / 2)] ?? Number.NaN);
}
