import type { Bench } from '../bench.ts';

const EXPORTED_ROWS = 5_000_000;

export async function run(bench: Bench): Promise<void> {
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
