import { setTimeout as sleep } from 'node:timers/promises';
import type { Sql } from 'postgres';
import type { Bench } from '../bench.ts';
import { generateStar, STAR_MODEL } from '../star.ts';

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

const LAST_YEAR = 'where: { created_at: { during: "2025" } }';
const TILES = [
  'sales { rows { revenue units } }',
  `sales(${LAST_YEAR}) { rows { order_count order_total } }`,
  'sales { rows { created_at(grain: MONTH) revenue } }',
  'sales { rows { created_at(grain: QUARTER) status order_count } }',
  `sales(${LAST_YEAR}) { rows { created_at(grain: WEEK) units } }`,
  'sales { rows { created_at(grain: MONTH) revenue(ago: { count: 1, unit: YEAR }, as: PERCENT_CHANGE) } }',
  'sales { rows { category revenue units } }',
  `sales(${LAST_YEAR}) { rows { created_at(grain: MONTH) category revenue } }`,
  'sales(orderBy: [{ field: revenue, direction: DESC }], limit: 10) { rows { country revenue } }',
  `sales(${LAST_YEAR}) { rows { country order_count shipping } }`,
  'sales { rows { created_at(grain: YEAR) segment revenue } }',
  'sales { rows { segment order_total } }',
];
const DASHBOARD = `{ ${TILES.map((tile, index) => `tile${index}: ${tile}`).join('\n')} }`;
const WRITES_A_SECOND = 20;

/** Each write is an order with four items. One in twenty is late, and lands on some day of the year before. */
function orderWriter(sql: Sql, firstId: number): () => Promise<unknown> {
  let id = firstId;
  return () => {
    const daysBack = ++id % 20 === 0 ? id % 365 : 0;
    return sql`
      with placed as (insert into orders
        values (${id}, ${1 + (id % 1000)}, 'processing', timestamp '2025-12-31 12:00' - ${daysBack} * interval '1 day', 99.5, 4.5))
      insert into order_items select ${id}::int * 4 + n, ${id}, 1 + n, 2, 24.75 from generate_series(1, 4) n`;
  };
}

async function whileWriting<Result>(write: () => Promise<unknown>, work: () => Promise<Result>): Promise<Result> {
  let done = false;
  const writing = (async () => {
    while (!done) await Promise.all([write(), sleep(1000 / WRITES_A_SECOND)]);
  })();
  const result = await work().finally(() => (done = true));
  await writing;
  return result;
}

/** A dashboard of 12 tiles in one request, with the result cache off, from rollups and from the raw tables. */
export async function run(bench: Bench): Promise<void> {
  const items = bench.scale ? 12_000_000 : 1_200_000;
  const project = await generateStar(await bench.project(), items);
  await project.run('create index on orders (created_at)');
  project.write('raw/model.yml', `settings: { cache_megabytes: 0, query_timeout: 10 minutes }${STAR_MODEL}`);
  project.write('semantic/model.yml', STAR_MODEL.replace(/^ {4}from: .*$/gm, '$&\n    track_changes: true') + ROLLUPS);
  const buildMs = await bench.timed(async () => {
    const { status, output } = await project.cli('build');
    if (status !== 0) throw new Error(output);
  });
  const raw = await bench.serve({ ...project, env: { ...project.env, BASEVIEW_SCHEMA: 'raw' } }, '--model', 'raw');
  const rolled = await bench.serve(project);
  const write = orderWriter(project.sql, items);
  const timing = { runs: 41, warmUps: 10 };

  const atRest = await bench.median(() => rolled.ask(DASHBOARD), timing);
  const underWrites = await whileWriting(write, () => bench.median(() => rolled.ask(DASHBOARD), timing));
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
