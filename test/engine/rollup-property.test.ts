import { expect, test } from '@jest/globals';
import { parse, stringify } from 'yaml';
import { ADMIN } from '../../src/access/caller.ts';
import { fieldsInQuery } from '../../src/query/walk.ts';
import { createRollupKeeper } from '../../src/rollups/keeper.ts';
import { fieldOf } from '../plan/oracle/fields.ts';
import { install, modelText } from '../plan/oracle/install.ts';
import { randomCaller, randomQuery } from '../plan/oracle/queries.ts';
import { forAllRandom } from '../plan/oracle/random.ts';
import { randomRow, randomWorld, reachable } from '../plan/oracle/world.ts';
import { createDatabase } from '../support/index.ts';
import { cells, openEngine, query as queryOf } from './support.ts';

const db = await createDatabase();

/** A rollup that often holds what the query and the row rules need, and sometimes more or less. */
function rollupFor(random, world, query) {
  const used = fieldsInQuery(query);
  const ofType = (test) => used.filter((name) => test(fieldOf(name).type));
  const anyOf = (fields) => `${random.pick(reachable(world))}_${random.pick(fields)}`;
  const ruled = world.profiles.flatMap(({ rules }) =>
    Object.entries(rules).map(([table, rule]) => `${table}_${rule.split(' ')[0]}`),
  );
  const dimensions = [
    ...ofType((type) => type === 'text' || type === 'number'),
    ...random.times(0, 1, () => anyOf(['kind', 'size', 'amount'])),
    ...(random.chance(60) ? ruled.filter((name) => reachable(world).includes(fieldOf(name).table)) : []),
  ];
  const asked = query.columns.find(({ expression }) => expression.kind === 'grain')?.expression.grain ?? 'MONTH';
  const time = {
    field: ofType((type) => type === 'time')[0] ?? anyOf(['at']),
    grain: random.pick(['DAY', 'DAY', 'DAY', asked, asked, 'WEEK']),
    time_zone: random.chance(85) ? query.timeZone : undefined,
  };
  const measures = [...ofType((type) => type === undefined), anyOf(['count', 'sum', 'kinds'])];
  return { view: 'v', dimensions: dimensions.filter(() => random.chance(97)), time, measures };
}

function randomWrite(random, world) {
  const table = random.pick(world.tables.filter(({ shape }) => shape === 'plain'));
  const name = `oracle.${table.name}`;
  const id = random.int(1, 8);
  const row = randomRow(random, table, random.pick([id, id, 99]));
  const json = JSON.stringify({ ...row, at: row.at === null ? null : new Date(row.at).toISOString() });
  const values = `json_populate_record(null::${name}, '${json}')`;
  const column = random.pick([...Object.keys(row), 'at', 'at']);
  const keyIsFree =
    table.hasPrimaryKey || random.chance(90) ? `not exists (select from ${name} where id = ${row.id})` : 'true';
  return random.pick([
    `insert into ${name} select * from ${values} where ${keyIsFree}`,
    `update ${name} set ${column} = (${values}).${column} where id = ${id} and ${column === 'id' ? keyIsFree : 'true'}`,
    `update ${name} set at = (${values}).at where id % 3 = ${id % 3}`,
    random.chance(90) ? `delete from ${name} where id = ${id}` : `truncate ${name}`,
  ]);
}

/** Sums taken in another order differ in their trailing zeros and last digits. */
function comparable(answer) {
  const cell = (value) => (/^-?\d+\.\d+$/.test(value) ? `${Number(Number(value).toPrecision(12))}` : value);
  return { rows: cells(answer).map((row) => row.map(cell)), rowCount: answer.rowCount, hasMore: answer.hasMore };
}

test('among random writes and refreshes, every caller gets the raw answer', async () => {
  const seen = { rollup: 0, changedPeriods: 0, restricted: 0, cached: 0, incremental: 0 };
  await forAllRandom(6, async (random) => {
    const world = randomWorld(random);
    await (await install(db, world)).close();
    const queries = random.times(6, 6, () => randomQuery(random, world)).filter(({ records }) => !records);
    const model = parse(modelText(world));
    const raw = await openEngine(
      db.database,
      stringify({ ...model, settings: { ...model.settings, cache_megabytes: 0 } }),
    );
    for (const table of Object.values(model.tables)) table.track_changes = true;
    model.rollups = Object.fromEntries(queries.map((query, index) => [`r${index}`, rollupFor(random, world, query)]));
    const fast = await openEngine(db.database, stringify(model));
    const keeper = createRollupKeeper(fast);
    const callers = [ADMIN, ADMIN, randomCaller(random), randomCaller(random)];
    const history = [];

    for (let step = 0; step < 8; step++) {
      if (step === 0 || random.chance(40)) {
        history.push('refresh');
        const results = await keeper.refresh();
        seen.incremental += results.filter(({ mode }) => mode === 'incremental').length;
        const expected = /cannot be used together|more than one row|cannot be kept exact/;
        expect(results.filter(({ error }) => error && !expected.test(error))).toEqual([]);
      }
      for (const write of random.times(0, 2, () => randomWrite(random, world))) {
        history.push(write);
        await db.run(write);
      }
      for (const query of queries) {
        const caller = random.pick(callers);
        const [got, wanted] = [
          await fast.ask(query, { caller }).catch((e) => e),
          await raw.ask(query, { caller }).catch((e) => e),
        ];
        try {
          expect(got.code ?? comparable(got)).toEqual(wanted.code ?? comparable(wanted));
        } catch (error) {
          const facts = [query, caller, got.plan?.statement ?? got.adminDetail, history].map((each) =>
            JSON.stringify(each),
          );
          throw new Error([error.message, ...facts, stringify(model)].join('\n\n'));
        }
        if (got.cached) seen.cached++;
        if (!got.plan?.rollup) continue;
        seen.rollup++;
        if (caller !== ADMIN) seen.restricted++;
        if (got.plan.statement.text.includes('between')) seen.changedPeriods++;
      }
    }
    expect(fast.lines.filter(({ code, views }) => views && code !== 'KEY_NOT_UNIQUE')).toEqual([]);
    await Promise.all([raw.engine.close(), fast.engine.close()]);
  });
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(5);
}, 600_000);

/** Two tables, partitioned by month, between which the months' partitions move. April is partitioned again. */
const PARENTS = ['hot', 'cold'];
const MONTHS = [1, 2, 3, 4];
const PARTITIONED = `
tables:
${PARENTS.map((name) => `  ${name}: { from: parted.${name}, measures: { total: sum(amount) } }`).join('\n')}
views:
${PARENTS.map((name) => `  ${name}: { base: ${name}, fields: { day: ${name}.day, total: ${name}.total } }`).join('\n')}`;
const DAILY = PARENTS.map((name) => `${name}: { view: ${name}, time: { field: day, grain: day }, measures: [total] }`);

/** `parentOf` has each month that has a table, with its parent or, while it is detached, null. */
function randomPartitionChange(random, parentOf) {
  const month = random.pick(MONTHS);
  const own = `parted.m${month}`;
  const bounds = `for values from ('2024-0${month}-01') to ('2024-0${month + 1}-01')`;
  const parent = parentOf.get(month);
  const day = (inMonth = month) => `'2024-0${inMonth}-0${random.int(1, 4)}'`;
  const insert = (table) =>
    `insert into ${table} (id, day, amount) values (${random.int(1, 4)}, ${day()}, ${random.int(1, 99)})`;
  if (!parentOf.has(month)) {
    parentOf.set(month, null);
    // Its columns are in another order than its parent's.
    const create = `create table ${own} (amount int, day date, id int)`;
    const halves = [0, 1].map(
      (n) => `create table ${own}_${n} partition of ${own} for values with (modulus 2, remainder ${n})`,
    );
    if (month === 4) return [`${create} partition by hash (id)`, ...halves, insert(own)].join('; ');
    if (random.chance(50)) return `${create}; ${insert(own)}`;
    parentOf.set(month, 'hot');
    return `create table ${own} partition of parted.hot ${bounds}; ${insert(own)}`;
  }
  if (!parent) {
    parentOf.set(month, random.pick(['hot', 'hot', 'cold']));
    return `${insert(own)}; alter table parted.${parentOf.get(month)} attach partition ${own} ${bounds}`;
  }
  const detach = `alter table parted.${parent} detach partition ${own}`;
  if (random.chance(12)) {
    if (random.chance(30))
      return `${detach}; ${insert(own)}; alter table parted.${parent} attach partition ${own} ${bounds}`;
    parentOf.set(month, null);
    return random.chance(30) && parentOf.delete(month) ? `drop table ${own}` : detach;
  }
  const table = random.pick([own, `parted.${parent}`]);
  const leaf = month === 4 ? `${own}_${random.int(0, 1)}` : own;
  const anyDay = day(random.pick(MONTHS.filter((each) => parentOf.get(each) === parent)));
  return random.pick([
    insert(table),
    insert(table),
    `update ${leaf} set amount = amount + 1, day = ${day()}`,
    `update parted.${parent} set day = ${anyDay} where id = ${random.int(1, 4)}`,
    `merge into parted.${parent} using (select ${random.int(1, 4)} as wanted) s on id = wanted
     when matched then update set day = ${anyDay} when not matched then insert values (wanted, ${anyDay}, 5)`,
    random.chance(60)
      ? `delete from ${table} where id = ${random.int(1, 4)}`
      : `truncate ${random.pick([table, leaf])}`,
  ]);
}

test('the cache and rollups stay exact among random writes and changes to partitions', async () => {
  const seen = { rollup: 0, changedPeriods: 0, cached: 0, incremental: 0 };
  await forAllRandom(2, async (random) => {
    await db.run(`drop schema if exists parted cascade; create schema parted;
      ${PARENTS.map((name) => `create table parted.${name} (id int, day date, amount int) partition by range (day)`).join('; ')}`);
    const cached = await openEngine(db.database, `settings: { track_changes: true }${PARTITIONED}`);
    const rolled = await openEngine(
      db.database,
      `settings: { track_changes: true, cache_megabytes: 0 }${PARTITIONED}\nrollups: { ${DAILY.join(', ')} }`,
    );
    const keeper = createRollupKeeper(rolled);
    const parentOf = new Map();
    const history = [];
    for (let step = 0; step < 45; step++) {
      if (step === 0 || random.chance(40)) {
        history.push('refresh');
        const results = await keeper.refresh();
        seen.incremental += results.filter(({ mode }) => mode === 'incremental').length;
        expect(results.filter(({ error }) => error)).toEqual([]);
      }
      history.push(randomPartitionChange(random, parentOf));
      await db.run(history.at(-1));
      for (const name of PARENTS) {
        const wanted = await db.rows(`select day, sum(amount) from parted.${name} group by 1 order by 1`);
        for (const server of [cached, rolled]) {
          const got = await server.ask(queryOf(name, [{ name: 'day', grain: 'DAY' }, 'total']));
          expect({ history, rows: cells(got) }).toEqual({ history, rows: wanted });
          if (got.cached) seen.cached++;
          if (got.plan.rollup) seen.rollup++;
          if (got.plan.rollup && got.plan.statement.text.includes('parted')) seen.changedPeriods++;
        }
      }
    }
    await keeper.refresh();
    const withTriggers = `select distinct tgrelid::regclass::text from pg_trigger where tgrelid::regclass::text ~ '^parted' order by 1`;
    const inTrees = `select relid::text from unnest('{parted.hot,parted.cold}'::regclass[]) root, pg_partition_tree(root) order by 1`;
    expect(await db.rows(withTriggers)).toEqual(await db.rows(inTrees));
    expect(rolled.lines.filter(({ views }) => views)).toEqual([]);
  });
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(5);
}, 600_000);
