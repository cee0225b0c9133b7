// Each feature through each interface, over TPC-H's tables, for which none of them was tuned. The cache is off.
import postgres from 'postgres';
import { TPCH_MODEL } from '../../test/plan/tpch/data.ts';
import { freePort } from '../../test/support/cluster.ts';
import type { Bench } from '../bench.ts';

interface Feature {
  /** The arguments of GraphQL's `query`, which MCP and exports take too. */
  readonly input: { readonly fields: readonly object[]; readonly where?: object; readonly [argument: string]: unknown };
  /** For the SQL port, where it can ask the same. */
  readonly sql?: string;
}

const fields = (...all: (string | object)[]): object[] =>
  all.map((name) => (typeof name === 'string' ? { name } : name));
const MONTH = { name: 'ordered', grain: 'MONTH' };
const BY_REVENUE = [{ field: 'revenue', direction: 'DESC' }];
const monthly = (name: string, given: object): Feature => ({ input: { fields: fields(MONTH, { name, ...given }) } });
const IN_1995 = { ordered: { during: '1995' } };

const FEATURES: Readonly<Record<string, Feature>> = {
  'Groups by month': {
    input: { fields: fields(MONTH, 'revenue') },
    sql: "select date_trunc('month', ordered), measure(revenue) from trade group by 1 order by 1",
  },
  'Three bases': {
    input: { fields: fields('segment', 'revenue', 'order_count', 'customers') },
    sql: 'select segment, measure(revenue), measure(order_count), measure(customers) from trade group by 1',
  },
  'Fan-out': {
    input: { fields: fields('mode', 'total_balance') },
    sql: 'select mode, measure(total_balance) from trade group by 1',
  },
  'A year ago': monthly('revenue', { ago: { count: 1, unit: 'YEAR' } }),
  'Rolling, over a fan-out': monthly('customers', { rolling: { count: 3, unit: 'MONTH' } }),
  'To date': monthly('quantity', { toDate: 'YEAR' }),
  Fill: { input: { fields: fields({ name: 'ordered', grain: 'WEEK' }, 'order_count'), fill: true } },
  Share: {
    input: { fields: fields('brand', { name: 'revenue', ignoring: ['brand'], as: 'SHARE' }) },
    sql: 'select brand, measure(revenue) / sum(measure(revenue)) over () from trade group by 1',
  },
  Rank: {
    input: { fields: fields('brand', { name: 'revenue', as: 'RANK' }) },
    sql: 'select brand, rank() over (order by measure(revenue) desc) from trade group by 1',
  },
  'Ignoring a filter': {
    input: {
      fields: fields('mode', 'quantity', { name: 'quantity', alias: 'ever', ignoringFilters: ['ordered'] }),
      where: IN_1995,
    },
  },
  'A formula': { input: { fields: fields('priority', { formula: 'revenue / order_count', alias: 'mean' }) } },
  'A finer level': {
    input: { fields: fields('segment', { name: 'revenue', over: { fields: ['order_key'], take: 'AVG' } }) },
  },
  'Top three and the rest': {
    input: {
      fields: fields('flag', 'brand', 'revenue'),
      keep: [{ field: 'brand', top: { by: 'revenue', count: 3 }, other: 'Rest' }],
    },
  },
  'Top two for each group': {
    input: {
      fields: fields('mode', 'supplier', 'revenue'),
      orderBy: BY_REVENUE,
      limitPer: { fields: ['mode'], count: 2 },
    },
  },
  Having: {
    input: { fields: fields('customer', 'quantity'), having: { quantity: { gt: 2500 } } },
    sql: 'select customer, measure(quantity) from trade group by 1 having measure(quantity) > 2500',
  },
  'A measure as a dimension': {
    input: { fields: fields('order_suppliers', 'order_count') },
    sql: 'select order_suppliers, measure(order_count) from trade group by 1',
  },
  'No such child': { input: { fields: fields('priority', 'order_count'), where: { none: { mode: { eq: 'AIR' } } } } },
  'The first 100 records': {
    input: { fields: fields('order_key', 'customer', 'part', 'units'), records: true, limit: 100 },
  },
  'The first 100 of many groups': {
    input: { fields: fields('order_key', 'customer', 'revenue'), limit: 100 },
    sql: 'select order_key, customer, measure(revenue) from trade group by 1, 2 order by 1, 2 limit 100',
  },
  "A dimension's values": {
    input: { fields: fields('supplier_nation') },
    sql: 'select distinct supplier_nation from trade',
  },
};

const ARGUMENTS = {
  fields: '[Selection!]!',
  where: 'JSON',
  keep: '[Segment!]',
  having: 'JSON',
  orderBy: '[Sorting!]',
  limitPer: 'GroupLimit',
  fill: 'Boolean',
  records: 'Boolean',
  limit: 'Int',
};
const DOCUMENT = `query (${Object.entries(ARGUMENTS).map(([name, type]) => `$${name}: ${type}`)}) {
  query(view: "trade", ${Object.keys(ARGUMENTS).map((name) => `${name}: $${name}`)}) { rows } }`;

export async function run(bench: Bench): Promise<void> {
  const [small, large] = [await interfacesOf(bench, bench.tpchScale / 10), await interfacesOf(bench, bench.tpchScale)];
  const ms = (step: () => PromiseLike<unknown>, runs = 1): Promise<number> => bench.median(step, { runs, warmUps: 0 });
  const rows = [];
  for (const [Feature, { input, sql }] of Object.entries(FEATURES).filter(([name]) => bench.only.test(name))) {
    const narrowed = { ...input, where: { ...input.where, customer_key: { eq: 1 } } };
    rows.push({
      Feature,
      'One customer, a tenth of the data': await ms(() => small.graphql(narrowed), 9),
      'One customer': await ms(() => large.graphql(narrowed), 9),
      'All, by GraphQL': await ms(() => large.graphql(input)),
      MCP: await ms(() => large.mcp(input)),
      Export: await ms(() => large.export(input)),
      'SQL port': sql && (await ms(() => large.sql.unsafe(sql))),
    });
  }
  bench.table(rows);
  await Promise.all([small.sql.end(), large.sql.end()]);
}

async function interfacesOf(bench: Bench, scale: number) {
  const project = await bench.tpch(scale);
  project.write('semantic/model.yml', `${TPCH_MODEL}settings: { cache_megabytes: 0 }`);
  const port = await freePort();
  const server = await bench.serve(project, '--sql-port', String(port));
  const headers = { authorization: `Bearer ${server.token()}`, accept: 'application/json, text/event-stream' };
  return {
    graphql: (input: object) => server.ask(DOCUMENT, input),
    async mcp(input: object): Promise<void> {
      const params = { name: 'query', arguments: { view: 'trade', ...input } };
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params });
      const reply = await server.send('/mcp', body, headers);
      if (!reply.includes('"structuredContent"') || reply.includes('"isError":true')) throw new Error(String(reply));
    },
    export: (input: object) =>
      server.send('/export', JSON.stringify({ view: 'trade', format: 'csv', ...input }), headers),
    sql: postgres({ host: '127.0.0.1', port, password: server.token(), max: 1, fetch_types: false }),
  };
}
