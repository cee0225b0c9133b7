import type { Sql } from 'postgres';
import { tpchQuestions } from '../../test/plan/tpch/questions.ts';
import type { Question } from './race.ts';

export const TPCH_PROFILES = `
profiles:
  by_nation: { views: [trade], rows: { customer: c_nationkey = claims.nation } }`;

export const MALLOY_TPCH = `
source: region is duckdb.table('tpch.region') extend { primary_key: r_regionkey }
source: nation is duckdb.table('tpch.nation') extend { primary_key: n_nationkey; join_one: region with n_regionkey }
source: supplier is duckdb.table('tpch.supplier') extend { primary_key: s_suppkey; join_one: nation with s_nationkey }
source: part is duckdb.table('tpch.part') extend { primary_key: p_partkey }
source: partsupp is duckdb.table('tpch.partsupp')
source: customer is duckdb.table('tpch.customer') extend { primary_key: c_custkey; join_one: nation with c_nationkey }
source: orders is duckdb.table('tpch.orders') extend { primary_key: o_orderkey; join_one: customer with o_custkey }
source: lineitem is duckdb.table('tpch.lineitem') extend {
  join_one: orders with l_orderkey
  join_one: part with l_partkey
  join_one: supplier with l_suppkey
  join_one: partsupp on partsupp.ps_partkey = l_partkey and partsupp.ps_suppkey = l_suppkey
  dimension: net is l_extendedprice * (1 - l_discount)
  measure: revenue is sum(net), lines is count()
}
source: accounts is customer extend { join_many: orders on orders.o_custkey = c_custkey }`;

/** The questions of the specification that group and add up lines, by their number. */
const SPECIFIED: Record<number, readonly [name: string, malloy: string]> = {
  1: [
    'sums and averages',
    `lineitem -> { where: l_shipdate <= @1998-09-02; group_by: l_returnflag, l_linestatus
      aggregate: quantity is l_quantity.sum(), gross is l_extendedprice.sum(), revenue, charged is sum(net * (1 + l_tax)),
        mean_quantity is l_quantity.avg(), mean_price is l_extendedprice.avg(), mean_discount is l_discount.avg(), lines }`,
  ],
  3: [
    'top ten orders',
    `lineitem -> {
      where: orders.customer.c_mktsegment = 'BUILDING', orders.o_orderdate < @1995-03-15, l_shipdate > @1995-03-15
      group_by: l_orderkey; aggregate: revenue; group_by: orders.o_orderdate, orders.o_shippriority
      order_by: revenue desc; limit: 10 }`,
  ],
  4: [
    'fan-out',
    `lineitem -> { where: orders.o_orderdate ? @1993-Q3, l_commitdate < l_receiptdate
      group_by: orders.o_orderpriority; aggregate: order_count is orders.count() }`,
  ],
  5: [
    'six tables',
    `lineitem -> {
      where: supplier.nation.region.r_name = 'ASIA', supplier.s_nationkey = orders.customer.c_nationkey, orders.o_orderdate ? @1994
      group_by: supplier.nation.n_name; aggregate: revenue }`,
  ],
  6: [
    'one filtered sum',
    `lineitem -> { where: l_shipdate ? @1994, l_discount >= 0.05, l_discount <= 0.07, l_quantity < 24
      aggregate: discounted is sum(l_extendedprice * l_discount) }`,
  ],
  9: [
    'a formula over two tables',
    `lineitem -> { where: part.p_name ~ '%green%'; group_by: supplier.nation.n_name, ordered is year(orders.o_orderdate)
      aggregate: profit is source.sum(net - partsupp.ps_supplycost * l_quantity) }`,
  ],
  10: [
    'top twenty customers',
    `lineitem -> { where: orders.o_orderdate ? @1993-Q4, l_returnflag = 'R'
      group_by: orders.customer.c_custkey, orders.customer.c_name; aggregate: revenue
      group_by: orders.customer.c_acctbal, orders.customer.nation.n_name; order_by: revenue desc; limit: 20 }`,
  ],
  12: [
    "measures' own filters",
    `lineitem -> {
      where: l_shipmode ? 'MAIL' | 'SHIP', l_commitdate < l_receiptdate, l_shipdate < l_commitdate, l_receiptdate ? @1994
      group_by: l_shipmode
      aggregate: high is lines { where: orders.o_orderpriority < '3' }, low is lines { where: orders.o_orderpriority > '3' } }`,
  ],
  14: [
    'a share',
    `lineitem -> { where: l_shipdate ? @1995-09; aggregate: share is revenue { where: part.p_type ~ 'PROMO%' } / revenue }`,
  ],
};

const ORDERED = 'tpch.lineitem join tpch.orders on o_orderkey = l_orderkey';
const REVENUE = 'sum(l_extendedprice * (1 - l_discount))';

/** The kinds of question that those leave out. */
const OTHERS: readonly Question[] = [
  {
    name: 'Sum by priority and mode',
    graphql: 'trade { rows { priority mode revenue } }',
    malloy: 'lineitem -> { group_by: orders.o_orderpriority, l_shipmode; aggregate: revenue }',
    sql: `select o_orderpriority, l_shipmode, ${REVENUE} from ${ORDERED} group by 1, 2`,
  },
  {
    name: 'Two facts',
    graphql: 'trade { rows { segment total_balance order_count } }',
    // With `orders.count()`, Malloy's answer is too high where some customers have no orders.
    malloy:
      'accounts -> { group_by: c_mktsegment; aggregate: balance is c_acctbal.sum(), order_count is count(orders.o_orderkey) }',
    sql: `select * from (select c_mktsegment, sum(c_acctbal) from tpch.customer group by 1) left join (
      select c_mktsegment, count(*) from tpch.orders join tpch.customer on c_custkey = o_custkey group by 1) using (c_mktsegment)`,
  },
  {
    name: 'Distinct count',
    graphql: 'trade { rows { mode order_count } }',
    malloy: 'lineitem -> { group_by: l_shipmode; aggregate: order_count is count(l_orderkey) }',
    sql: 'select l_shipmode, count(distinct l_orderkey) from tpch.lineitem group by 1',
  },
  {
    name: 'Window: year to date, by month',
    graphql: 'trade { rows { shipped(grain: MONTH) revenue(toDate: YEAR) } }',
    malloy: `lineitem -> { group_by: period is l_shipdate.month, whole is l_shipdate.year
      calculate: running is sum_cumulative(revenue) { partition_by: whole; order_by: period } }
      -> { select: period, running }`,
    sql: `select period, sum(revenue) over (partition by year(period) order by period)
      from (select date_trunc('month', l_shipdate) as period, ${REVENUE} as revenue from tpch.lineitem group by 1)`,
  },
  {
    name: 'Tenant: one nation of 25',
    graphql: 'trade { rows { brand revenue } }',
    claims: { profiles: 'by_nation', nation: 3 },
    malloy: 'lineitem -> { where: orders.customer.c_nationkey = 3; group_by: part.p_brand; aggregate: revenue }',
    sql: `select p_brand, ${REVENUE} from ${ORDERED} join tpch.customer on c_custkey = o_custkey
      join tpch.part on p_partkey = l_partkey where c_nationkey = 3 group by 1`,
  },
];

export function tpchRace(scale: number): Question[] {
  const specified = tpchQuestions(scale).flatMap(([number, graphql, sql]) => {
    const [name, malloy] = SPECIFIED[number] ?? [];
    // DuckDB has no empty select list.
    const forBoth = sql.replace('select from', 'select 1 from');
    return malloy ? [{ name: `Q${number}: ${name}`, graphql, malloy, sql: forBoth }] : [];
  });
  return [...specified, ...OTHERS];
}

/** Each write repeats an order that has four lines, under a new key. */
export function tpchWriter(sql: Sql, scale: number): () => PromiseLike<unknown> {
  let count = 0;
  return () => {
    const [from, key] = [3 + 7 * count, 1_500_000 * scale + ++count];
    return sql`
      with placed as (insert into tpch.orders select (jsonb_populate_record(o, jsonb_build_object('o_orderkey', ${key}::int))).*
        from tpch.orders o where o_orderkey = ${from})
      insert into tpch.lineitem select r.* from tpch.lineitem l,
        jsonb_populate_record(l, jsonb_build_object('l_orderkey', ${key}::int)) r where l.l_orderkey = ${from}`;
  };
}
