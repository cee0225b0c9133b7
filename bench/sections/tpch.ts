import { deepStrictEqual, ok } from 'node:assert';
import { comparableRows } from '../../test/plan/comparable.ts';
import { TPCH_MODEL } from '../../test/plan/tpch/data.ts';
import { tpchQuestions } from '../../test/plan/tpch/questions.ts';
import type { Bench } from '../bench.ts';
import { geometricMean } from '../measure.ts';

/** Baseview is timed through HTTP with its cache off, and the reference SQL on a direct connection. No table is tracked, so none is copied. */
export async function run(bench: Bench): Promise<void> {
  const project = await bench.tpch();
  project.write('semantic/model.yml', `${TPCH_MODEL}settings: { cache_megabytes: 0 }`);
  const server = await bench.serve(project);
  const rows = [];
  for (const [number, graphql, sql] of tpchQuestions(bench.tpchScale)) {
    const reference = comparableRows(await project.rows(sql));
    ok(reference.length > 0, `Q${number} has no rows.`);
    deepStrictEqual(comparableRows(await server.rows(graphql)), reference, `Q${number} differs from its reference.`);
    const own = await bench.median(() => server.ask(`{ ${graphql} }`), { runs: 5, warmUps: 0 });
    const byHand = await bench.median(() => project.rows(sql), { runs: 5, warmUps: 0 });
    rows.push({ Query: `Q${number}`, 'Baseview, ms': own, 'SQL, ms': byHand, Ratio: own / byHand });
  }
  bench.table([...rows, { Query: 'Geometric mean', Ratio: geometricMean(rows.map(({ Ratio }) => Ratio)) }]);
}
