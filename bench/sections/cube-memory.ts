import type { Bench } from '../bench.ts';
import { CUBE_STAR } from '../cube/model.ts';
import { SMALL } from '../cube/races.ts';
import { SERVING_VERSION, startCube } from '../cube/server.ts';

/** Cube takes minutes over 100,000, and a peak can only grow, so it is given a tenth of Baseview's. */
const QUERIES = { baseview: 100_000, cube: 10_000 };

export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  project.write('cube/star.js', CUBE_STAR);
  const [baseview, cube] = [await bench.serve(project), await startCube(project, SERVING_VERSION)];
  await askAll(QUERIES.baseview, (n) => baseview.ask(SMALL.ours, { n }));
  await askAll(QUERIES.cube, (n) => cube.ask(SMALL.theirs, { n }));
  bench.table([
    { Server: 'Baseview', 'Distinct queries': QUERIES.baseview, 'Peak MB': baseview.peakMegabytes() },
    { Server: 'Cube', 'Distinct queries': QUERIES.cube, 'Peak MB': cube.peakMegabytes() },
  ]);
  await cube.stop();
}

async function askAll(count: number, ask: (n: number) => Promise<unknown>): Promise<void> {
  let asked = 0;
  const caller = async (): Promise<void> => {
    while (asked < count) await ask(++asked);
  };
  await Promise.all(Array.from({ length: 16 }, caller));
}
