import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'yaml';
import { draftFiles } from '../../src/cli/init/draft-files.ts';
import { survey } from '../../src/db/catalog/survey.ts';
import { expectRowsOf } from '../plan/same-rows.ts';
import { createProject, onRealServer, runCli, scratchFolder, serve } from '../support/index.ts';

const AWKWARD = `
  create type stage as enum ('new', 'done');
  create table countries (id int primary key, code char(2) unique, name text);
  create table "user" (id int primary key, "firstName" text, password_hash text, boss_id int references "user",
    country_code char(2) references countries (code), team_id int, "user_count" int, spot point, settings json);
  create table teams (id int primary key, name text, lead_id int not null references "user");
  alter table "user" add foreign key (team_id) references teams;
  create table "Order" ("OrderID" int primary key, user_id int references "user", country_id int references countries,
    ship_country_id int references countries, "or" text, "select" stage, placed timestamptz, placed_part text,
    "Größe" text, "数量" int, "2nd" text, "true" boolean, legacy_id bigint, "Total Amount" numeric, year int);
  create table "Order Lines" (order_id int references "Order", line int, quantity int, unit_price int, primary key (order_id, line));
  create table query (id int primary key, line int, order_id int, foreign key (line, order_id) references "Order Lines" (line, order_id));
  create table tags (id int primary key, label text);
  create table order_tags (order_id int references "Order", tag_id int references tags, primary key (order_id, tag_id));
  create table claims (id int, at date, amount real) partition by range (at);
  create table claims_all partition of claims default;
  create table "счёта" ("объём" int, fare money, unit_price money);
  insert into "счёта" values (1, 1000.25, 1), (1, 2, 2);
  comment on table "Order" is 'One purchase: "paid" # or not';
  comment on column "Order"."or" is 'An alternative.';
  insert into countries values (1, 'NZ', 'New Zealand'), (2, 'PE', 'Peru');
  insert into "user" values (1, 'Ana', 'x', null, 'PE', null, 3, '(1,2)', '{}');
  insert into teams values (1, 'Red', 1);
  insert into "Order" values (1, 1, 1, 1, 'a', 'new', '2024-01-01', 'b', 'c', 1, 'd', true, 9, 12.5, 2024);
  insert into "Order Lines" values (1, 1, 100000, 100000), (1, 2, 1, 5);
  insert into query values (1, 2, 1);
  insert into tags values (1, 'gift'), (2, 'rush');
  insert into order_tags values (1, 1), (1, 2);`;

const project = await createProject({ sql: AWKWARD });
const files = draftFiles(await survey(project.sql, ['public']));

test('the draft of an awkward schema', () => {
  expect(files.map(({ path, text }) => `# ${path}\n${text}`).join('\n')).toMatchSnapshot();
});

test('every field of the draft answers', async () => {
  for (const { path, text } of files) project.write(`semantic/${path}`, text);
  const server = await serve(project);
  const { views } = await server.result('catalog { views { name dimensions { name } measures { name } } }');
  expect(views).toHaveLength(8);
  for (const { name, dimensions, measures } of views) {
    await server.rows(`{ ${name} { rows { ${[...dimensions, ...measures].map((field) => field.name).join(' ')} } } }`);
  }
  expect(await server.rows('order { rows { tag_label sum_of_total_amount } }')).toEqual([
    { tag_label: 'gift', sum_of_total_amount: 12.5 },
    { tag_label: 'rush', sum_of_total_amount: 12.5 },
  ]);
  expect(await server.rows('order_lines { rows { gross_amount } }')).toEqual([{ gross_amount: 10_000_000_005 }]);
  expect(await server.rows('scheta { rows { obem total_fare average_unit_price } }')).toEqual([
    { obem: 1, total_fare: 1002.25, average_unit_price: 1.5 },
  ]);
  expect(await server.rows('{ query_view { rows { query_count } } }')).toEqual([{ query_count: 1 }]);
});

onRealServer.test(
  'the command writes a model that passes check, points editors to the schema, and never overwrites',
  async () => {
    expect((await project.cli('init --model fresh')).status).toBe(0);
    expect(await project.cli('check --model fresh')).toMatchObject({ status: 0, stderr: '' });
    const path = join(project.folder, 'fresh', 'teams.yml');
    const [, schema] = /^# yaml-language-server: \$schema=(.*)/.exec(readFileSync(path, 'utf8'));
    expect(resolve(project.folder, 'fresh', decodeURI(schema))).toBe(resolve('dist/model.schema.json'));

    project.write('fresh/teams.yml', '# mine');
    expect(await project.cli('init --model fresh')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/already exists/),
    });
    expect(readFileSync(path, 'utf8')).toBe('# mine');
    expect(await project.cli('init --model other --schema pubic')).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/Did you mean "public"/),
    });
  },
);

describe('a database that declares few keys', () => {
  const MARTS = `
    create schema marts; set local search_path = marts;
    create table ar_internal_metadata (key text primary key, value text);
    create view dim_regions as select n as region_key, 'R' || n as region_name from generate_series(1, 3) n;
    create table stg_customers as select n as customer_id, 'raw' as name from generate_series(1, 9) n;
    create table dim_customers as select n as customer_id, 'C' || n as name, 1 + n % 3 as region_key from generate_series(1, 9) n;
    create table products as select 'sku' || n as sku, 'P' || n as name from generate_series(1, 2) n;
    create table stores as select n % 2 as store_id, 'S' || n as name from generate_series(1, 4) n;
    create table campaigns as select n + 100 as id, 'K' || n as name from generate_series(1, 4) n;
    create table fct_orders as select n as order_id, 1 + n % 10 as customer_id, 'sku' || 1 + n % 2 as sku, n % 2 as store_id,
      1 + n % 5 as stripe_customer_id, n % 4 as campaign_id, timestamp '2024-01-01 03:00' as created_at, n as amount from generate_series(1, 20) n;
    create table dim_date as select 20240100 + n as date_key, date '2023-12-31' + n as full_date from generate_series(1, 9) n;
    create table carts as select 'c' || n as cart_id, n > 1 as is_open from generate_series(1, 3) n;
    create table fct_clicks as select 'c' || 1 + n % 3 as cart_id, 20240101 as click_date_key, 20240102 as load_date_key,
      case when n < 10 then n else -1 end as customer_id, 'C' as customer_name from generate_series(1, 20) n;
    create table payers (id int primary key, name text);
    create table payments (at date, payer int, amount int) partition by range (at);
    create table payments_all partition of payments (foreign key (payer) references payers) default;
    create table refunds (at date, payer int, amount int);
    create table refunds_2007 (foreign key (payer) references payers) inherits (refunds);
    create table visits as select 1 as hits from generate_series(1, 100000);
    analyze visits`;
  let output: string;
  const written = (table) => parse(readFileSync(join(project.folder, 'marts', `${table}.yml`), 'utf8')).tables[table];

  beforeAll(async () => {
    await project.sql.unsafe(MARTS);
    ({ stdout: output } = await project.cli('init --schema marts --model marts'));
  });

  onRealServer.test('gets the joins that its names suggest and its rows confirm', () => {
    // Two stores share an id, and no order's campaign exists.
    expect(written('fct_orders').joins).toEqual({ dim_customers: 'customer_id', products: 'sku' });
    expect(written('stores').key).toBeUndefined();
    expect(output).toContain('marts.fct_orders.customer_id → marts.dim_customers, which has 90% of its values');
  });

  onRealServer.test('joins in spite of a placeholder key, and gives each field a name of its own', () => {
    const { fields } = parse(readFileSync(join(project.folder, 'marts', 'fct_clicks.yml'), 'utf8')).views.fct_clicks;
    expect(fields).toEqual({
      cart_id: 'fct_clicks.cart_id',
      click_date_key: 'fct_clicks.click_date_key',
      load_date_key: 'fct_clicks.load_date_key',
      customer_name: 'fct_clicks.customer_name',
      cart_is_open: 'carts.is_open',
      click_date: 'click_date.full_date',
      load_date: 'load_date.full_date',
      dim_customers_name: 'dim_customers.name',
      region_name: 'dim_regions.region_name',
      click_count: 'fct_clicks.click_count',
    });
  });

  onRealServer.test('gets the joins that only partitions declare', () => {
    for (const table of ['payments', 'refunds']) expect(written(table).joins).toEqual({ payers: 'payer' });
    expect(readdirSync(join(project.folder, 'marts')).filter((name) => /_(all|2007|metadata)/.test(name))).toEqual([]);
  });

  onRealServer.test("answers by a grandparent, and moves Rails's timestamps", async () => {
    const query = '{fct_orders(timeZone:"America/Chicago"){rows{region_name,created_at(grain:DAY),total_amount}}}';
    const { stdout } = await project.cli(`query --model marts --format json ${query}`);
    await expectRowsOf(
      project,
      JSON.parse(stdout).data.fct_orders.rows,
      `select region_name, '2023-12-31', sum(amount) from marts.fct_orders left join marts.dim_customers using (customer_id)
        left join marts.dim_regions using (region_key) group by 1 order by 1`,
    );
  });

  onRealServer.test('is told that tracking would make its large table fast', () => {
    expect(output).toContain('To speed up queries of visits, add "settings: { track_changes: true }"');
  });
});

const modelFiles = (folder) => readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.yml'));

test.each([
  ['init', modelFiles('semantic')],
  ['init --template github', ['github.yml']],
  ['init --template stripe', modelFiles('templates/stripe')],
])('with no database, "%s" copies its template', async (command, expected) => {
  const cwd = scratchFolder();
  expect((await runCli(command, { cwd })).status).toBe(0);
  expect(modelFiles(join(cwd, 'semantic'))).toEqual(expected);
});
