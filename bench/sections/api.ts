import postgres from 'postgres';
import type { Bench } from '../bench.ts';
import type { BenchServer } from '../server.ts';

const SMALL = 'sales(where: { customer_id: { eq: $n } }) { rows { status order_count order_total } META }';
const LARGE =
  'sales(where: { order_id: { gt: $n } }, limit: 50000) { rows { order_id status created_at order_total } META }';
const EXPORTED_ROWS = 5_000_000;
/** Stands for the filter's value while the SQL is fetched. */
const MARK = 4242;

const documentOf = (field: string, meta = ''): string => `query ($n: Int) { ${field.replace('META', meta)} }`;

/** What GraphQL and export add to the time of the same SQL sent straight to Postgres. */
export async function run(bench: Bench): Promise<void> {
  await compareWithSql(bench);
  await bench.stopServers();
  await timeExports(bench);
}

async function compareWithSql(bench: Bench): Promise<void> {
  const project = await bench.star();
  const server = await bench.serve(project);
  const sql = postgres(project.url as string, { max: 16 });
  // No filter value is used twice, so that no answer comes from the cache.
  let unused = 0;
  const next = (): number => ++unused;
  const steps = async (field: string) => {
    const { text, values } = await statementOf(server, field);
    const bound = (n: number) => values.map((value) => (value === String(MARK) ? String(n) : value));
    return {
      direct: () => sql.unsafe(text, bound(next()), { prepare: true }).values(),
      variable: () => server.ask(documentOf(field), { n: next() }),
      literal: () => server.ask(`{ ${field.replace('META', '').replace('$n', String(next()))} }`),
      repeated: () => server.ask(documentOf(field), { n: 1 }),
    };
  };
  const [small, large] = [await steps(SMALL), await steps(LARGE)];
  const beside = async (
    Work: string,
    ours: () => Promise<unknown>,
    direct: () => PromiseLike<unknown>,
    runs: number,
  ) => {
    const options = { runs, warmUps: runs };
    const [ms, directMs] = [await bench.median(ours, options), await bench.median(direct, options)];
    return { Work, 'Baseview, ms': ms, 'SQL, ms': directMs, 'Added, ms': ms - directMs, Ratio: ms / directMs };
  };
  const httpMs = await bench.median(() => server.ask('{ __typename }'), { runs: 1500, warmUps: 1500 });
  bench.table([
    { Work: 'HTTP alone: a request with no SQL', 'Baseview, ms': httpMs },
    await beside('Small query, new variable', small.variable, small.direct, 1500),
    await beside('Small query, new document', small.literal, small.direct, 1000),
    await beside('50,000 rows', large.variable, large.direct, 5),
    await beside('50,000 rows, repeated', large.repeated, large.direct, 5),
  ]);
  const rate = async (Work: string, step: () => Promise<unknown>) => ({
    Work,
    'Requests a second, 16 connections': (await bench.load(step, { seconds: 2 })).perSecond,
  });
  bench.table([
    await rate('Small query, repeated', small.repeated),
    await rate('Small query, new variable', small.variable),
    await rate('Small query, new document', small.literal),
  ]);
  await sql.end();
}

async function statementOf(server: BenchServer, field: string): Promise<{ text: string; values: string[] }> {
  const { meta } = await server.result(documentOf(field, 'meta { sql }'), { variables: { n: MARK } });
  const [text = '', ...parameters] = (meta.sql as string).split(/\n-- \$\d+ = /);
  return { text, values: parameters.map((parameter) => JSON.parse(parameter)) };
}

async function timeExports(bench: Bench): Promise<void> {
  const names = ['id', 'name', 'amount', 'at'];
  const project = await bench.project({
    sql: `create unlogged table events as select id, 'Customer ' || id % 1000 as name, (id % 99999 * 0.01)::numeric(12, 2) as amount,
            timestamptz '2024-01-01' + id * interval '1 second' as at from generate_series(1, ${EXPORTED_ROWS}) id;
          alter table events add primary key (id); analyze events`,
    model: `tables: { events: { from: public.events } }
views: { events: { base: events, fields: { ${names.map((name) => `${name}: events.${name}`).join(', ')} } } }`,
  });
  const server = await bench.serve(project);
  const rows = [];
  for (const format of ['csv', 'jsonl', 'parquet']) {
    let bytes = 0;
    const ms = await bench.timed(async () => {
      const body = JSON.stringify({ view: 'events', fields: names, records: true, format });
      const response = await server.post('/export', body, { authorization: `Bearer ${server.token()}` });
      if (!response.ok) throw new Error(await response.text());
      for await (const chunk of response.body ?? []) bytes += chunk.length;
    });
    rows.push({
      'Export of 5 million rows': format,
      Seconds: ms / 1000,
      'File, MB': bytes / 2 ** 20,
      "Server's peak so far, MB": server.peakMegabytes(),
    });
  }
  bench.table(rows);
}
