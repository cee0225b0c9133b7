import type { Project } from '../../test/support/project.ts';
import type { Bench } from '../bench.ts';
import { CUBE_STAR } from '../cube/model.ts';
import { LARGE, type Race, REPEATED, ROLLED_UP, SCANS, SMALL } from '../cube/races.ts';
import { type CubeServer, PLANNING_VERSION, SERVING_VERSION, startCube } from '../cube/server.ts';
import { geometricMean } from '../measure.ts';
import { assertSameRows } from '../peers.ts';
import type { BenchServer } from '../server.ts';
import { STAR_MODEL } from '../star.ts';

const ROLLUP = `
rollups:
  monthly: { view: sales, dimensions: [category], time: { field: created_at, grain: month }, measures: [units] }`;

const SETTINGS_FILE = 'semantic/settings.yml';

interface Rivals {
  readonly bench: Bench;
  readonly baseview: BenchServer;
  readonly cube: CubeServer;
}

/** Baseview beside Cube, through GraphQL with a token, on the same tables. Every answer is rows first. */
export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  project.write('semantic/model.yml', `${STAR_MODEL}${ROLLUP}`);
  project.write(SETTINGS_FILE, 'settings: { track_changes: true }');
  project.write('cube/star.js', CUBE_STAR);
  await project.cli('build');
  const rivals = { bench, baseview: await bench.serve(project), cube: await startCube(project, SERVING_VERSION) };
  bench.table([
    await raceRates('Repeated query, 16 connections', REPEATED, () => 100, rivals),
    await raceRates('Small query with a new value, 16 connections', SMALL, (n) => 1 + (n % 50_000), rivals),
  ]);
  bench.table([
    await raceTimes('720 rows from a rollup', ROLLED_UP, 200, rivals),
    await raceTimes('50,000 rows', LARGE, 7, rivals),
  ]);
  await raceScans(project, rivals);
  await rivals.cube.stop();
}

async function agreeing(work: string, { ours, theirs }: Race, n: number, { baseview, cube }: Rivals): Promise<void> {
  const dataOf = (reply: Buffer) => JSON.parse(String(reply)).data;
  assertSameRows(work, dataOf(await baseview.ask(ours, { n })).sales.rows, dataOf(await cube.ask(theirs, { n })).cube);
}

async function raceRates(Work: string, race: Race, valueFor: (n: number) => number, rivals: Rivals) {
  const { bench, baseview, cube } = rivals;
  await agreeing(Work, race, 100, rivals);
  const ours = (await bench.load((n) => baseview.ask(race.ours, { n: valueFor(n) }), { warmUpSeconds: 2 })).perSecond;
  const theirs = (await bench.load((n) => cube.ask(race.theirs, { n: valueFor(n) }), { warmUpSeconds: 2 })).perSecond;
  return { Work, 'Baseview, a second': ours, 'Cube, a second': theirs, 'Times faster': ours / theirs };
}

async function raceTimes(Work: string, race: Race, runs: number, rivals: Rivals) {
  const { bench, baseview, cube } = rivals;
  await agreeing(Work, race, 1000, rivals);
  const options = { runs, warmUps: Math.floor(runs / 4) };
  const ours = await bench.median((n) => baseview.ask(race.ours, { n: 1001 + n }), options);
  const theirs = await bench.median((n) => cube.ask(race.theirs, { n: 1001 + n }), options);
  return { Work, 'Baseview, ms': ours, 'Cube, ms': theirs, 'Times faster': theirs / ours };
}

/** With the column copies, which are made before the timing, and then without. */
async function raceScans(project: Project, rivals: Rivals): Promise<void> {
  const { bench, baseview } = rivals;
  const planner = await startCube(project, PLANNING_VERSION);
  const rows: { readonly Work: string; readonly [heading: string]: string | number }[] = [];
  for (const [work, race] of Object.entries(SCANS)) {
    const [text, values] = await planner.sqlOf(race.rest);
    const current = () =>
      project.sql
        .unsafe(text, values)
        .values()
        .parsers(() => null);
    await baseview.awaitCopies([{ field: race.ours.replace(/^[^{]*{|}$|\(limit: \$n\)/g, '') }]);
    assertSameRows(work, await baseview.rows(race.ours), await current());
    const times = await raceTimes(work, race, 3, rivals);
    const ms = await bench.median(current, { runs: 3, warmUps: 0 });
    rows.push({ ...times, "Cube 1.7's SQL, ms": ms, 'Times faster than that': ms / times['Baseview, ms'] });
  }
  await planner.stop();
  await baseview.stop();
  project.write(SETTINGS_FILE, 'settings: { track_changes: true, column_megabytes: 0 }');
  const plain = await bench.serve(project);
  for (const row of rows) {
    const ms = await bench.median((n) => plain.ask(SCANS[row.Work]?.ours ?? '', { n: 1001 + n }), { runs: 3 });
    Object.assign(row, { 'Without copies, ms': ms, 'Times faster without': Number(row['Cube, ms']) / ms });
  }
  const ratios = ['Times faster', 'Times faster than that', 'Times faster without'];
  bench.table([
    ...rows,
    {
      Work: 'Geometric mean',
      ...Object.fromEntries(ratios.map((ratio) => [ratio, geometricMean(rows.map((row) => Number(row[ratio])))])),
    },
  ]);
}
