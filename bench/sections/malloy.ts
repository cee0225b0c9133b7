import type { Bench } from '../bench.ts';
import { DASHBOARD, TILES } from '../dashboard.ts';
import { race } from '../malloy/race.ts';
import { MALLOY_STAR, STAR_PROFILES, STAR_QUESTIONS } from '../malloy/star.ts';
import { orderWriter, STAR_MODEL } from '../star.ts';

/** Questions that no rollup foresaw, on the star, and then a dashboard of 12 tiles in one request. */
export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  const server = await race(bench, {
    project,
    schema: 'public',
    model: STAR_MODEL + STAR_PROFILES,
    malloyModel: MALLOY_STAR,
    questions: STAR_QUESTIONS,
    largestTable: 'order_items',
    write: orderWriter(project.sql, bench.items),
  });
  if (!bench.only.test('Dashboard')) return;
  await server.awaitCopies(TILES.map((field) => ({ field })));
  const ms = await bench.median(() => server.ask(DASHBOARD), { runs: 5 });
  bench.table([{ Work: 'Dashboard with no rollups', ms, "The server's peak, MB": server.peakMegabytes() }]);
}
