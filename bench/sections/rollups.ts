import type { Bench } from '../bench.ts';
import { DASHBOARD } from '../dashboard.ts';
import { orderWriter, STAR_MODEL } from '../star.ts';
import { whileWriting } from '../writes.ts';

const ROLLUPS = `
settings: { cache_megabytes: 0 }
rollups:
  by_day:
    view: sales
    dimensions: [status]
    time: { field: created_at, grain: day }
    measures: [revenue, units, order_count, order_total]
  by_category:
    view: sales
    dimensions: [category]
    time: { field: created_at, grain: day }
    measures: [revenue, units]
  by_country:
    view: sales
    dimensions: [country]
    time: { field: created_at, grain: day }
    measures: [revenue, order_count, shipping]
  by_segment:
    view: sales
    dimensions: [segment]
    time: { field: created_at, grain: day }
    measures: [revenue, order_total]`;

const WRITES_A_SECOND = 20;

/** A dashboard of 12 tiles in one request, with the result cache off, from rollups and from the raw tables. */
export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  await project.run('create index on orders (created_at)');
  project.write('raw/model.yml', `settings: { cache_megabytes: 0, query_timeout: 10 minutes }${STAR_MODEL}`);
  project.write('semantic/model.yml', STAR_MODEL.replace(/^ {4}from: .*$/gm, '$&\n    track_changes: true') + ROLLUPS);
  const buildMs = await bench.timed(async () => {
    const { status, output } = await project.cli('build');
    if (status !== 0) throw new Error(output);
  });
  const raw = await bench.serve({ ...project, env: { ...project.env, BASEVIEW_SCHEMA: 'raw' } }, '--model', 'raw');
  const rolled = await bench.serve(project);
  const write = orderWriter(project.sql, bench.items);
  const timing = { runs: 41, warmUps: 10 };

  const atRest = await bench.median(() => rolled.ask(DASHBOARD), timing);
  const underWrites = await whileWriting(write, WRITES_A_SECOND, () =>
    bench.median(() => rolled.ask(DASHBOARD), timing),
  );
  // Asked right after a write, before any refresh can have taken it in.
  await write();
  const answer = await rolled.ask(DASHBOARD);
  const rawMs = await bench.median(
    async () => {
      if (!answer.equals(await raw.ask(DASHBOARD))) throw new Error('The rollups and the raw tables disagree.');
    },
    { runs: 1, warmUps: 1 },
  );
  bench.table([
    { Work: 'Dashboard from raw tables', ms: rawMs },
    { Work: 'From rollups', ms: atRest, 'Times faster': rawMs / atRest },
    {
      Work: `From rollups, under ${WRITES_A_SECOND} orders a second`,
      ms: underWrites,
      'Times faster': rawMs / underWrites,
    },
    { Work: 'Building the rollups', ms: buildMs },
  ]);
}
