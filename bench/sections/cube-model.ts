import type { Bench } from '../bench.ts';
import { largeModelCube } from '../cube/model.ts';
import { SERVING_VERSION, startCube } from '../cube/server.ts';
import { largeModel, parentOf } from '../large-model.ts';

const TABLES = 500;
const RUNS = 3;

/** From starting the process to the first answer. What a model of one table takes is start-up, and the rest is loading. */
export async function run(bench: Bench): Promise<void> {
  const [small, large] = [await timesToAnswer(bench, 1), await timesToAnswer(bench, TABLES)];
  const row = (Work: string, ours: number, theirs: number) => ({
    Work,
    'Baseview, ms': ours,
    'Cube, ms': theirs,
    'Times faster': theirs / ours,
  });
  bench.table([
    row('Start to first answer, 1 table', small.ours, small.theirs),
    row(`Start to first answer, ${TABLES} tables`, large.ours, large.theirs),
    row(`Loading ${TABLES} tables: the difference`, large.ours - small.ours, large.theirs - small.theirs),
  ]);
}

async function timesToAnswer(bench: Bench, size: number): Promise<{ ours: number; theirs: number }> {
  const project = await largeModel(bench, size);
  for (let n = 0; n < size; n++) project.write(`cube/t${n}.js`, largeModelCube(n, parentOf(n)));
  const [ours, theirs]: [number[], number[]] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    const baseview = await bench.serve(project);
    ours.push(baseview.startMs + (await bench.timed(() => baseview.ask('{ v0 { rows { n } } }'))));
    await baseview.stop();
    const cube = await startCube(project, SERVING_VERSION);
    theirs.push(cube.startMs + (await bench.timed(() => cube.ask('{ cube { t0 { n } } }'))));
    await cube.stop();
  }
  const middle = (times: number[]): number => times.sort((a, b) => a - b)[Math.floor(RUNS / 2)] ?? Number.NaN;
  return { ours: middle(ours), theirs: middle(theirs) };
}
