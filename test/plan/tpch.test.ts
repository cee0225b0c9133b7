// Ten of TPC-H's questions, asked of one model, on generated data of that shape.
import { readFileSync } from 'node:fs';
import { createProject, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';

const any = (...values) => `(array['${values.join("', '")}'])[1 + floor(random() * ${values.length})]`;
const upTo = (count) => `(1 + floor(random() * ${count}))::int`;

const DATA = `create schema tpch; select setseed(0.5);
create table tpch.region as select i r_regionkey, (array['ASIA', 'EUROPE'])[i] r_name from generate_series(1, 2) i;
create table tpch.nation as select i n_nationkey, (array['CHINA', 'FRANCE', 'JAPAN', 'GERMANY'])[i] n_name, 2 - i % 2 n_regionkey
  from generate_series(1, 4) i;
create table tpch.supplier as select i s_suppkey, 1 + i % 4 s_nationkey from generate_series(1, 20) i;
create table tpch.part as select i p_partkey, ${any('Brand#12', 'Brand#23', 'Brand#34')} p_brand, ${upTo(20)} p_size,
  ${any('SM CASE', 'SM BOX', 'MED BAG', 'LG CASE')} p_container, ${any('PROMO TIN', 'SMALL BRASS')} p_type from generate_series(1, 200) i;
create table tpch.customer as select i c_custkey, 'Customer#' || i c_name, ${upTo(4)} c_nationkey,
  (random() * 9000)::numeric(12, 2) c_acctbal, ${any('BUILDING', 'MACHINERY')} c_mktsegment from generate_series(1, 300) i;
create table tpch.orders as select i o_orderkey, ${upTo(200)} o_custkey, date '1992-01-01' + ${upTo(2400)} o_orderdate, 0 o_shippriority,
  ${any('1-URGENT', '2-HIGH', '3-MEDIUM', '5-LOW')} o_orderpriority, ${any('plain', 'a special few requests')} o_comment
  from generate_series(1, 3000) i;
create table tpch.lineitem as select o_orderkey l_orderkey, n l_linenumber, ${upTo(200)} l_partkey, ${upTo(20)} l_suppkey,
  ${upTo(50)}::numeric l_quantity, (random() * 9000)::numeric(12, 2) l_extendedprice, ${upTo(10)} / 100.0 l_discount,
  ${upTo(8)} / 100.0 l_tax, ${any('R', 'A', 'N')} l_returnflag, ${any('O', 'F')} l_linestatus, o_orderdate + ${upTo(120)} l_shipdate,
  o_orderdate + ${upTo(90)} l_commitdate, o_orderdate + ${upTo(150)} l_receiptdate, ${any('MAIL', 'SHIP', 'AIR', 'AIR REG')} l_shipmode,
  ${any('DELIVER IN PERSON', 'NONE')} l_shipinstruct from tpch.orders, generate_series(1, 7) n where n <= 1 + o_orderkey % 7;
${Object.entries({
  region: 'r_regionkey',
  nation: 'n_nationkey',
  supplier: 's_suppkey',
  part: 'p_partkey',
  customer: 'c_custkey',
  orders: 'o_orderkey',
  lineitem: 'l_orderkey, l_linenumber',
})
  .map(([table, key]) => `alter table tpch.${table} add primary key (${key}); analyze tpch.${table};`)
  .join('\n')}`;

const project = await createProject({ sql: DATA, model: readFileSync(new URL('tpch.yml', import.meta.url), 'utf8') });
const server = await serve(project);

const NET = 'l_extendedprice * (1 - l_discount)';
const SOLD = 'tpch.lineitem join tpch.orders on o_orderkey = l_orderkey join tpch.customer on c_custkey = o_custkey';
const PARTS = 'tpch.lineitem join tpch.part on p_partkey = l_partkey';
const BY_REVENUE = '{ field: revenue, direction: DESC }';

test.each([
  [
    1,
    `trade(where: { shipped: { lte: "1998-09-02" } }) {
      rows { flag status quantity gross revenue charged mean_quantity mean_price mean_discount lines } }`,
    `select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(${NET}), sum(${NET} * (1 + l_tax)), avg(l_quantity),
      avg(l_extendedprice), avg(l_discount), count(*) from tpch.lineitem where l_shipdate <= date '1998-12-01' - 90 group by 1, 2 order by 1, 2`,
  ],
  [
    3,
    `trade(where: { segment: { eq: "BUILDING" }, ordered: { lt: "1995-03-15" }, shipped: { gt: "1995-03-15" } },
      orderBy: [${BY_REVENUE}, { field: ordered }], limit: 10) { rows { order_key revenue ordered ship_priority } }`,
    `select l_orderkey, sum(${NET}), o_orderdate, o_shippriority from ${SOLD}
      where c_mktsegment = 'BUILDING' and o_orderdate < '1995-03-15' and l_shipdate > '1995-03-15' group by 1, 3, 4 order by 2 desc, 3 limit 10`,
  ],
  [
    5,
    `trade(where: { supplier_region: { eq: "ASIA" }, is_local: { eq: true }, ordered: { during: "1994" } }, orderBy: [${BY_REVENUE}]) {
      rows { supplier_nation revenue } }`,
    `select n_name, sum(${NET}) from ${SOLD} join tpch.supplier on s_suppkey = l_suppkey and s_nationkey = c_nationkey
      join tpch.nation on n_nationkey = s_nationkey join tpch.region on r_regionkey = n_regionkey
      where r_name = 'ASIA' and extract(year from o_orderdate) = 1994 group by 1 order by 2 desc`,
  ],
  [
    6,
    'trade(where: { shipped: { during: "1994" }, discount: { gte: 0.05, lte: 0.07 }, units: { lt: 24 } }) { rows { discounted } }',
    `select sum(l_extendedprice * l_discount) from tpch.lineitem
      where extract(year from l_shipdate) = 1994 and l_discount between 0.05 and 0.07 and l_quantity < 24`,
  ],
  [
    7,
    `trade(where: { shipped: { gte: "1995-01-01", lte: "1996-12-31" }, or: [
        { supplier_nation: { eq: "FRANCE" }, customer_nation: { eq: "GERMANY" } }
        { supplier_nation: { eq: "GERMANY" }, customer_nation: { eq: "FRANCE" } }] }) {
      rows { supplier_nation customer_nation shipped_part(part: YEAR) revenue } }`,
    `select a.n_name, b.n_name, extract(year from l_shipdate), sum(${NET}) from ${SOLD} join tpch.supplier on s_suppkey = l_suppkey
      join tpch.nation a on a.n_nationkey = s_nationkey join tpch.nation b on b.n_nationkey = c_nationkey
      where (a.n_name, b.n_name) in (('FRANCE', 'GERMANY'), ('GERMANY', 'FRANCE')) and l_shipdate between '1995-01-01' and '1996-12-31'
      group by 1, 2, 3 order by 1, 2, 3`,
  ],
  [
    10,
    `trade(where: { ordered: { during: "1993-Q4" }, flag: { eq: "R" } }, orderBy: [${BY_REVENUE}], limit: 20) {
      rows { customer_key customer revenue balance customer_nation } }`,
    `select c_custkey, c_name, sum(${NET}), c_acctbal, n_name from ${SOLD} join tpch.nation on n_nationkey = c_nationkey
      where o_orderdate >= '1993-10-01' and o_orderdate < '1994-01-01' and l_returnflag = 'R' group by 1, 2, 4, 5 order by 3 desc limit 20`,
  ],
  [
    12,
    `trade(where: { mode: { in: ["MAIL", "SHIP"] }, is_late: { eq: true }, received: { during: "1994" } }) { rows { mode
      high: lines(where: { priority: { in: ["1-URGENT", "2-HIGH"] } }) low: lines(where: { priority: { notIn: ["1-URGENT", "2-HIGH"] } }) } }`,
    `select l_shipmode, sum((o_orderpriority < '3')::int), sum((o_orderpriority > '3')::int) from ${SOLD}
      where l_shipmode in ('MAIL', 'SHIP') and l_commitdate < l_receiptdate and l_shipdate < l_commitdate
        and extract(year from l_receiptdate) = 1994 group by 1 order by 1`,
  ],
  [
    13,
    `trade(orderBy: [{ field: customers, direction: DESC }, { field: plain_orders, direction: DESC }]) { rows { plain_orders customers } }`,
    `select n, count(*) from (select count(o_orderkey) n from tpch.customer left join tpch.orders
      on o_custkey = c_custkey and o_comment not like '%special%requests%' group by c_custkey) x group by 1 order by 2 desc, 1 desc`,
  ],
  [
    14,
    'trade(where: { shipped: { during: "1995-09" } }) { rows { revenue(where: { type: { like: "PROMO%" } }, as: SHARE) } }',
    `select sum(case when p_type like 'PROMO%' then ${NET} else 0 end) / sum(${NET}) from ${PARTS}
      where l_shipdate >= '1995-09-01' and l_shipdate < '1995-10-01'`,
  ],
  [
    19,
    `trade(where: { mode: { in: ["AIR", "AIR REG"] }, instruction: { eq: "DELIVER IN PERSON" }, or: [
      { brand: { eq: "Brand#12" }, container: { in: ["SM CASE", "SM BOX"] }, units: { gte: 1, lte: 11 }, size: { gte: 1, lte: 5 } }
      { brand: { eq: "Brand#23" }, container: { in: ["MED BAG"] }, units: { gte: 10, lte: 20 }, size: { gte: 1, lte: 10 } }
      { brand: { eq: "Brand#34" }, container: { in: ["LG CASE"] }, units: { gte: 20, lte: 30 }, size: { gte: 1, lte: 15 } }] }) {
      rows { revenue } }`,
    `select sum(${NET}) from ${PARTS} where l_shipmode like 'AIR%' and l_shipinstruct <> 'NONE' and (
      p_brand = 'Brand#12' and p_container like 'SM%' and l_quantity between 1 and 11 and p_size between 1 and 5
      or p_brand = 'Brand#23' and p_container = 'MED BAG' and l_quantity between 10 and 20 and p_size between 1 and 10
      or p_brand = 'Brand#34' and p_container = 'LG CASE' and l_quantity between 20 and 30 and p_size between 1 and 15)`,
  ],
])('query %i', async (_, query, reference) => {
  await expectRowsOf(project, await server.rows(query), reference);
});
