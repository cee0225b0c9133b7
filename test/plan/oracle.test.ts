import { ADMIN } from '../../src/access/caller.ts';
import { createDatabase } from '../support/index.ts';
import { evaluate, Refusal } from './oracle/evaluate.ts';
import { install } from './oracle/install.ts';
import { randomCaller, randomQuery } from './oracle/queries.ts';
import { forAllRandom } from './oracle/random.ts';
import { withContext } from './oracle/report.ts';
import { randomWorld } from './oracle/world.ts';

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

test('on random schemas, data, profiles and queries, the planner agrees with the naive evaluator', async () => {
  let [asked, answered] = [0, 0];
  await forAllRandom(25, async (random) => {
    const world = randomWorld(random);
    const { ask, close } = await install(db, world, { distributed: db.database.citus });
    try {
      for (let count = 0; count < 40; count++) {
        const query = randomQuery(random, world);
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
        if (answer.rows?.length > 0) answered++;
      }
    } finally {
      await close();
    }
  });
  // Agreeing on refusals and empty answers alone would prove nothing.
  expect(answered / asked).toBeGreaterThan(0.4);
}, 600_000);
