import { TPCH_MODEL } from '../../test/plan/tpch/data.ts';
import type { Bench } from '../bench.ts';
import { race } from '../malloy/race.ts';
import { MALLOY_TPCH, TPCH_PROFILES, tpchRace, tpchWriter } from '../malloy/tpch.ts';

/** The race of the `malloy` section, on data of TPC-H's shape. */
export async function run(bench: Bench): Promise<void> {
  const project = await bench.tpch();
  await race(bench, {
    project,
    schema: 'tpch',
    model: TPCH_MODEL + TPCH_PROFILES,
    malloyModel: MALLOY_TPCH,
    questions: tpchRace(bench.tpchScale),
    largestTable: 'tpch.lineitem',
    write: tpchWriter(project.sql, bench.tpchScale),
  });
}
