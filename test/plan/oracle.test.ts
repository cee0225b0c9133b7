import { ADMIN } from '../../src/access/caller.ts';
import { createDatabase } from '../support/index.ts';
import { onCopies, Share, writeRandomly } from './on-copies.ts';
import { aimedQuery, MARKS, regroupedQuery } from './oracle/aimed.ts';
import { withForeignKeys } from './oracle/claims.ts';
import { evaluate, Refusal } from './oracle/evaluate.ts';
import { fieldOf } from './oracle/fields.ts';
import { install } from './oracle/install.ts';
import { randomCaller, randomQuery } from './oracle/queries.ts';
import { forAllRandom } from './oracle/random.ts';
import { withContext } from './oracle/report.ts';
import { randomWorld, tableOf } from './oracle/world.ts';

const db = await createDatabase();

const rounded = (rows) =>
  rows?.map((row) => row.map((cell) => (typeof cell === 'number' ? Number((cell + 1e-12).toFixed(8)) + 0 : cell)));

function expected(world, query, caller) {
  try {
    return evaluate(world, query, caller);
  } catch (error) {
    if (error instanceof Refusal) return { error: error.message };
    throw error;
  }
}

/** The query with each plain sum of amounts written as the SQL port's aggregate of that dimension, if it has any. */
function withSumsOfDimensions(world, query) {
  const isPlainSum = ({ name, kind, arguments: args }) =>
    kind === 'measure' &&
    name.endsWith('_sum') &&
    !Object.keys(args).length &&
    !tableOf(world, fieldOf(name).table).isMonthly;
  const asAggregate = ({ name }) => {
    const sql = ['sum(', { kind: 'field', name: name.replace('_sum', '_amount') }, ')'];
    return { kind: 'aggregate', functionName: 'sum', distinct: false, sql, countsBaseRows: false };
  };
  const columns = query.columns.map((each) =>
    isPlainSum(each.expression) ? { ...each, expression: asAggregate(each.expression) } : each,
  );
  return columns.some(({ expression }) => expression.kind === 'aggregate') ? { ...query, columns } : undefined;
}

test('on random schemas, data, profiles and queries, the planner agrees with the naive evaluator', async () => {
  let [asked, answered] = [0, 0];
  const unreached = new Set(Object.keys(MARKS));
  await forAllRandom(25, async (random) => {
    const world = withForeignKeys(random, randomWorld(random));
    const { ask, close } = await install(db, world, { distributed: db.database.citus });
    try {
      for (let count = 0; count < 42; count++) {
        const query = (count < 30 ? randomQuery : aimedQuery)(random, world);
        const caller = random.chance(55) ? ADMIN : randomCaller(random);
        const [answer, right] = [await ask(query, caller), expected(world, query, caller)];
        asked++;
        // Citus refuses joins that are not co-located, and these schemas have some.
        if (db.database.citus && answer.unsupported) continue;
        withContext({ world, query, caller, answer }, () => {
          expect([answer.error, rounded(answer.rows), answer.rowCount]).toEqual([
            right.error,
            rounded(right.rows),
            right.rowCount,
          ]);
        });
        if (answer.rows?.length > 0) {
          answered++;
          for (const name of unreached) if (MARKS[name].test(answer.statement.text)) unreached.delete(name);
        }
        const summed = answer.rows && withSumsOfDimensions(world, query);
        if (!summed) continue;
        const other = await ask(summed, caller);
        // Over no rows a measure is 0, and SQL's sum is null.
        const zeroed = (row) =>
          row.map((cell, index) => (summed.columns[index].expression.kind === 'aggregate' ? Number(cell) : cell));
        withContext({ world, query: summed, caller, answer: other }, () =>
          expect(rounded(other.rows?.map(zeroed))).toEqual(rounded(right.rows)),
        );
      }
    } finally {
      await close();
    }
  });
  // Agreeing on refusals and empty answers alone would prove nothing.
  expect(answered / asked).toBeGreaterThan(0.4);
  expect([...unreached]).toEqual([]);
}, 600_000);

// Citus allows no triggers on distributed tables, so it has no copies.
(db.database.citus ? test.skip : test)(
  'so do the column copies, also under random writes',
  async () => {
    const share = new Share();
    await forAllRandom(5, async (random) => {
      const world = randomWorld(random);
      const asked = random.times(36, 36, (index) => [
        (index < 26 ? randomQuery : index < 32 ? aimedQuery : regroupedQuery)(random, world),
        random.chance(55) ? ADMIN : randomCaller(random),
      ]);
      const check = (index, answer) => {
        const [query, caller] = asked[index];
        const right = expected(world, query, caller);
        withContext({ world, query, caller, answer }, () => {
          expect([answer.error, rounded(answer.rows), answer.rowCount]).toEqual([
            right.error,
            rounded(right.rows),
            right.rowCount,
          ]);
        });
      };
      const installed = await install(db, world);
      const { askAll, close } = await onCopies(db, installed.generation);
      try {
        for (let round = 0; round < 2; round++) {
          if (round > 0) await writeRandomly(db, random, world);
          for (const [index, answer] of (await askAll(asked, check)).entries()) {
            check(index, answer);
            share.count(asked[index][0], answer);
          }
        }
      } finally {
        await Promise.all([close(), installed.close()]);
      }
    });
    expect(share.report('The naive evaluator')).toBeGreaterThanOrEqual(0.8);
  },
  600_000,
);
