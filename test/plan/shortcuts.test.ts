// What the planner makes of foreign keys and statistics. Each answer is compared with plain SQL, and each saving is read
// from what Postgres did.
import { createProject, eventually, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';

const project = await createProject({
  sql: `
    create table regions (id int primary key, name text);
    create table suppliers (id int primary key, region_id int references regions, name text);
    create table offers (product int, supplier_id int references suppliers, primary key (product, supplier_id));
    create table lines (id int primary key, product int, supplier_id int, foreign key (product, supplier_id) references offers);
    insert into regions values (1, 'north'), (2, 'south');
    insert into suppliers values (1, 1, 'a'), (2, 2, 'b'), (3, null, 'c');
    insert into offers values (1, 1), (1, 2), (2, 3);
    insert into lines values (1, 1, 1), (2, 1, 2), (3, 2, 3), (4, null, 1), (5, 9, null);
    insert into regions select id, 'more' from generate_series(100, 150) id;
    insert into suppliers select id, 1, 'more' from generate_series(100, 1200) id;
    insert into lines select id, 1, 2 from generate_series(100, 1200) id;

    create table customers as select id, 'c' || id as name from generate_series(1, 3000) id;
    create table orders as select id, 1 + id % 3000 as customer_id, id % 7 as amount from generate_series(1, 6000) id;
    create table cards as select id as customer_id, id % 5 as tier from generate_series(1, 3000) id;
    insert into cards values (8, 9);
    alter table customers add primary key (id);
    alter table orders add primary key (id);
    create index on orders (customer_id);
    create index on cards (customer_id);
    create table visits (id int primary key, customer_id int not null references customers, day int not null, score int);
    insert into visits select id, 1 + id % 3000, id / 2, nullif(id % 5000, 7) from generate_series(1, 20000) id;
    create index on visits (customer_id);
    create index on visits (day);
    create index on visits (score);
    analyze`,
  model: `
settings: { cache_megabytes: 0 }
tables:
  regions: { from: public.regions }
  suppliers: { from: public.suppliers, joins: { regions: region_id }, measures: { n: count(*) } }
  offers: { from: public.offers, joins: { suppliers: supplier_id } }
  lines: { from: public.lines, joins: { offers: [product, supplier_id] } }
  customers: { from: public.customers, dimensions: { spent: { measure: orders.total } } }
  cards: { from: public.cards, key: customer_id }
  buyers: { sql: "select customer_id, sum(amount) as spent from orders group by 1", key: customer_id }
  orders:
    from: public.orders
    joins: { customers: customer_id, buyers: customer_id, cards: customer_id }
    measures: { total: sum(amount) }
  visits: { from: public.visits, joins: { customers: customer_id }, measures: { n: count(*) } }
views:
  visits:
    base: visits
    fields: { id: visits.id, day: visits.day, score: visits.score, customer_id: customers.id, customer: customers.name, n: visits.n }
  suppliers: { base: suppliers, fields: { region_id: regions.id, n: suppliers.n } }
  lines: { base: lines, fields: { id: lines.id, product: offers.product, supplier_id: suppliers.id, supplier: suppliers.name } }
  customers: { base: customers, fields: { id: customers.id, spent: customers.spent } }
  orders:
    base: orders
    fields:
      id: orders.id
      spent: buyers.spent
      customer: orders.customer_id
      amount: orders.amount
      tier: cards.tier
      total: orders.total
profiles:
  ruled: { views: suppliers, rows: { regions: id > 0 } }
  masked: { views: suppliers, mask: { suppliers.region_id: "null" } }`,
});
const server = await serve(project);

/** The query's rows, and how many rows of the table Postgres read for them. */
async function traced(query, table) {
  const { rows, meta } = await server.result(query.replace(/}$/, 'meta { sql } }'));
  const [text, ...values] = meta.sql.split(/\n-- \$\d+ = /);
  const parsed = values.map((each) => JSON.parse(each));
  const plan = (await project.sql.unsafe(`explain analyze ${text}`, parsed).values()).join('\n');
  const scans = [...plan.matchAll(new RegExp(` on ${table} .*actual .*rows=([\\d.]+) loops=(\\d+)`, 'g'))];
  return { rows, read: scans.reduce((sum, [, count, loops]) => sum + count * loops, 0) };
}

const BY_REGION = 'suppliers { rows { region_id n } }';
/** A server confirms all the new keys at once. */
beforeEach(async () => {
  await server.runtime.models.refresh();
  await eventually(async () => expect((await traced(BY_REGION, 'regions')).read).toBe(0));
});

describe('a foreign key', () => {
  const REFERENCE =
    'select r.id, count(*) from suppliers s left join regions r on r.id = region_id group by 1 order by 1';
  const KEY =
    'alter table suppliers add constraint suppliers_region_id_fkey foreign key (region_id) references regions';
  const DROP = 'alter table suppliers drop constraint suppliers_region_id_fkey';
  const ORPHAN = "insert into suppliers values (9, 9, 'orphan')";
  const THROUGH_OFFERS =
    'lines l left join offers o using (product, supplier_id) left join suppliers s on s.id = o.supplier_id';
  const MEND = 'delete from suppliers where id = 9';

  test("spares the join for the parent's key", async () => {
    const { rows, read } = await traced(BY_REGION, 'regions');
    await expectRowsOf(project, rows, REFERENCE);
    expect(read).toBe(0);
  });

  test('spares a table that passes part of its key on, and a row with half a key still has no parent', async () => {
    const { rows, read } = await traced('lines { rows { id supplier_id supplier } }', 'offers');
    await expectRowsOf(project, rows, `select l.id, s.id, s.name from ${THROUGH_OFFERS} order by 1`);
    expect(read).toBe(0);
  });

  test('leads through that table when it is read anyway', async () => {
    const { rows, meta } = await server.result('lines { rows { id product supplier } meta { sql } }');
    await expectRowsOf(project, rows, `select l.id, o.product, s.name from ${THROUGH_OFFERS} order by 1`);
    expect(meta.sql).toMatch(/"suppliers_\d+"."id" = "offers_\d+"."supplier_id"/);
  });

  test.each([
    ['is dropped', `${DROP}; ${ORPHAN}`, `${MEND}; ${KEY}`],
    ['is not validated', `${DROP}; ${ORPHAN}; ${KEY} not valid`, `${MEND}; ${DROP}; ${KEY}`],
    [
      "has the child's triggers off",
      `alter table suppliers disable trigger all; ${ORPHAN}`,
      `alter table suppliers enable trigger all; ${MEND}`,
    ],
    [
      'has had its triggers off',
      `alter table suppliers disable trigger all; ${ORPHAN}; alter table suppliers enable trigger all`,
      `${MEND}; ${DROP}; ${KEY}`,
    ],
    [
      "has the parent's triggers off",
      'alter table regions disable trigger all; delete from regions where id = 2',
      "alter table regions enable trigger all; insert into regions values (2, 'south')",
    ],
    [
      'has a cascade that a trigger can cancel',
      `${DROP}; ${KEY} on delete cascade;
        create function keep() returns trigger language plpgsql as 'begin return null; end';
        create trigger keep before delete on suppliers for each row execute function keep();
        delete from regions where id = 2`,
      `drop function keep cascade; insert into regions values (2, 'south'); ${DROP}; ${KEY}`,
    ],
    [
      'does not cover an heir',
      `create table heir () inherits (suppliers); ${ORPHAN.replace('suppliers', 'heir')}`,
      'drop table heir',
    ],
    [
      'leads to rows under row-level security',
      'alter table regions enable row level security',
      'alter table regions disable row level security',
    ],
  ])('is not relied on from the moment that it %s', async (_, change, undo) => {
    await project.run(change);
    const { rows, read } = await traced(BY_REGION, 'regions');
    await expectRowsOf(project, rows, REFERENCE).finally(() => project.run(undo));
    expect(read).toBeGreaterThan(0);
  });

  test('that rows were loaded past is never relied on by a new server, and soon not by a running one', async () => {
    await project.run(`select pg_stat_force_next_flush(); set local session_replication_role = replica; ${ORPHAN}`);
    const another = await serve(project);
    await expectRowsOf(project, await another.rows(BY_REGION), REFERENCE);
    await eventually(async () => expectRowsOf(project, await server.rows(BY_REGION), REFERENCE));
    await expectRowsOf(project, await another.rows(BY_REGION), REFERENCE);
    await project.run(`${MEND}; ${DROP}; ${KEY}`);
  });

  test.each([
    ['ruled', [1, 2]],
    ['masked', [1, 2, null]],
  ])('that a superuser has bypassed shows nothing more to a %s profile', async (profile, regions) => {
    await project.run(`set local session_replication_role = replica; ${ORPHAN}`);
    const rows = await server
      .rows(BY_REGION, { as: { profiles: [profile] } })
      .finally(() => project.run(`${MEND}; ${DROP}; ${KEY}`));
    expect(rows.map((row) => row.region_id)).toEqual(regions);
  });
});

describe('a few selected rows', () => {
  const spent = (customer) => `(select sum(amount) from orders where customer_id = ${customer})`;

  test('read only their own part of a measure dimension', async () => {
    const { rows, read } = await traced('customers(where: { id: { in: [3, 4] } }) { rows { id spent } }', 'orders');
    await expectRowsOf(project, rows, `select id, ${spent('c.id')} from customers c where id in (3, 4) order by 1`);
    expect(read).toBe(4);
  });

  test('compute only their own groups of a sql table', async () => {
    const { rows, read } = await traced('orders(where: { id: { in: [3, 4] } }) { rows { id spent } }', 'orders');
    await expectRowsOf(
      project,
      rows,
      `select id, ${spent('o.customer_id')} from orders o where id in (3, 4) order by 1`,
    );
    expect(read).toBe(6);
  });

  test('are told from many, which read the table once', async () => {
    const ids = Array.from({ length: 2000 }, (_, id) => id + 1);
    const { rows, meta } = await server.result(
      `orders(where: { id: { in: [${ids}] } }) { rows { spent } meta { sql } }`,
    );
    await expectRowsOf(
      project,
      rows,
      `select distinct ${spent('o.customer_id')} from orders o where id <= 2000 order by 1`,
    );
    expect(meta.sql).not.toContain('lateral');
  });

  test('have only the keys that they meet checked', async () => {
    const outcome = async (where, fields = 'tier total') => {
      const { data, errors } = await server.graphql(`orders(where: ${where}) { rows { ${fields} } }`);
      return errors?.[0].extensions.code ?? data.orders.rows;
    };
    expect(await outcome('{ id: { eq: 3 } }')).toEqual([{ tier: 4, total: 3 }]);
    // Order 7 is customer 8's, who has two cards.
    expect(await outcome('{ id: { eq: 7 } }')).toBe('KEY_NOT_UNIQUE');
    expect(await outcome('{ id: { in: [3, 7] }, tier: { lt: 9 } }')).toBe('KEY_NOT_UNIQUE');
    expect(await outcome('{ id: { gt: 5 } }')).toBe('KEY_NOT_UNIQUE');
    expect(await outcome('{ id: { eq: 3 } }', 'tier total all: total(ignoringFilters: [id])')).toBe('KEY_NOT_UNIQUE');
  });
});

test('a table that has grown is planned for anew, and one that has only been analysed is not', async () => {
  const { models } = server.runtime;
  const before = await models.refresh();
  await project.run('delete from cards where customer_id > 2990; analyze cards');
  expect(await models.refresh()).toBe(before);
  await project.run('insert into cards select id, 0 from generate_series(4000, 20000) id; analyze cards');
  expect((await models.refresh()).tables.get('cards').estimatedRows).toBeGreaterThan(18_000);
});

describe('a first page', () => {
  const FROM = 'from visits v join customers c on c.id = customer_id';
  const latest = (field) =>
    `visits(orderBy: [{ field: ${field}, direction: DESC }], limit: 5) { records { id ${field} } }`;
  const latestByHand = (field) => `select id, ${field} from visits order by 2 desc nulls last, 1 limit 5`;

  test.each([
    [
      "by a parent's key",
      'visits(limit: 9) { rows { customer_id customer n } }',
      `select c.id, c.name, count(*) ${FROM} group by 1 order by 1 limit 9`,
    ],
    [
      "by a parent's key, descending",
      'visits(orderBy: [{ field: customer_id, direction: DESC }], limit: 9) { rows { customer_id customer n } }',
      `select c.id, c.name, count(*) ${FROM} group by 1 order by 1 desc limit 9`,
    ],
    ['of the latest records', latest('day'), latestByHand('day')],
  ])('%s reads about as many rows as it shows', async (_, query, reference) => {
    const { rows, read } = await traced(query.replace('records {', 'rows: records {'), 'visits');
    await expectRowsOf(project, rows, reference);
    expect(read).toBeLessThan(200);
  });

  test('has no nulls where a column can hold them, or has just come to', async () => {
    await expectRowsOf(project, (await server.result(latest('score'))).records, latestByHand('score'));
    await server.result(latest('day'));
    await project.run('alter table visits alter day drop not null; update visits set day = null where id = 3');
    await expectRowsOf(project, (await server.result(latest('day'))).records, latestByHand('day'));
  });
});
