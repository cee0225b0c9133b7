import type { Bench } from '../bench.ts';
import { CUBE_STAR } from '../cube/model.ts';
import { SMALL } from '../cube/races.ts';
import { SERVING_VERSION, startCube } from '../cube/server.ts';

const QUERIES = 100_000;
/** Cube would take many minutes over them all. A peak can only grow, so it is stopped early. */
const MOST_SECONDS = 45;

export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  project.write('cube/star.js', CUBE_STAR);
  const [baseview, cube] = [await bench.serve(project), await startCube(project, SERVING_VERSION)];
  const ours = await askDistinct((n) => baseview.ask(SMALL.ours, { n }));
  const theirs = await askDistinct((n) => cube.ask(SMALL.theirs, { n }));
  bench.table([
    { Server: 'Baseview', 'Distinct queries': ours, 'Peak MB': baseview.peakMegabytes() },
    { Server: 'Cube', 'Distinct queries': theirs, 'Peak MB': cube.peakMegabytes() },
  ]);
  await cube.stop();
}

/** Gives how many were asked. */
async function askDistinct(ask: (n: number) => Promise<unknown>): Promise<number> {
  // Cube was seen not to answer if its first queries come all at once.
  await ask(0);
  const end = performance.now() + MOST_SECONDS * 1000;
  let asked = 0;
  const caller = async (): Promise<void> => {
    while (asked < QUERIES && performance.now() < end) await ask(++asked);
  };
  await Promise.all(Array.from({ length: 16 }, caller));
  return asked;
}
