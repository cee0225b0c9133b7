import { createDatabase } from '../support/index.ts';
import { onCopies, Share } from './on-copies.ts';
import { aimedQuery } from './oracle/aimed.ts';
import { withForeignKeys } from './oracle/claims.ts';
import { fillStatements, install } from './oracle/install.ts';
import { randomCaller, randomQuery } from './oracle/queries.ts';
import { forAllRandom } from './oracle/random.ts';
import { withContext } from './oracle/report.ts';
import { passes } from './oracle/rows.ts';
import { randomRow, randomWorld } from './oracle/world.ts';

const db = await createDatabase();

const shown = ({ rows, rowCount, error, message }) => ({ rows, rowCount, error, message });

/** Changes, deletes and adds rows that the caller cannot see, and changes values that are hidden or masked. */
function disturb(random, world, { profiles, claims }) {
  const own = world.profiles.filter(({ name }) => profiles.includes(name));
  const always = world.profiles.filter((profile) => profile.always);
  const holdsForCaller = (fails) => own.every(fails) || always.some(fails);
  let changes = 0;
  for (const table of world.tables) {
    const isHidden = (row) => holdsForCaller((profile) => !passes(world, profile, claims, table.name, row));
    const isSecret = holdsForCaller(({ masked, hidden }) => masked.includes(table.name) || hidden.includes(table.name));
    // An amount of zero makes a formula fail, which only a hidden row could show.
    const another = (row) => ({ ...row, ...randomRow(random, table, row.id), ...(random.chance(60) && { amount: 0 }) });
    const before = JSON.stringify(table.rows);
    table.rows = table.rows.flatMap((row) => {
      if (!isHidden(row)) return [isSecret ? { ...row, secret: random.pick([7, 8, null]) } : row];
      return random.chance(20) ? [] : [[another(row), another(row), row].find(isHidden)];
    });
    if (table.shape === 'plain') table.rows.push(...[99, 101, 102].map((id) => another({ id })).filter(isHidden));
    if (JSON.stringify(table.rows) !== before) changes++;
  }
  return changes;
}

test('hidden rows, hidden fields and masked values never change an answer or an error', async () => {
  let changes = 0;
  await forAllRandom(10, async (random) => {
    const world = withForeignKeys(random, randomWorld(random));
    const caller = randomCaller(random);
    const queries = random.times(32, 32, (index) => (index < 24 ? randomQuery : aimedQuery)(random, world));
    const { ask, close } = await install(db, world);
    try {
      const before = [];
      for (const query of queries) before.push(await ask(query, caller));
      changes += disturb(random, world, caller);
      await db.run(fillStatements(world));
      for (const [index, query] of queries.entries()) {
        const answer = await ask(query, caller);
        withContext({ world, query, caller, answer }, () => expect(shown(answer)).toEqual(shown(before[index])));
      }
    } finally {
      await close();
    }
  });
  expect(changes).toBeGreaterThan(10);
}, 600_000);

(db.database.citus ? test.skip : test)(
  'nor do they on the column copies',
  async () => {
    const share = new Share();
    await forAllRandom(4, async (random) => {
      const world = randomWorld(random);
      const caller = randomCaller(random);
      const asked = random.times(32, 32, (index) => [(index < 24 ? randomQuery : aimedQuery)(random, world), caller]);
      const installed = await install(db, world);
      const { askAll, close } = await onCopies(db, installed.generation);
      try {
        const before = [];
        for (const [query] of asked) before.push(await installed.ask(query, caller));
        const check = (index, answer) =>
          withContext({ world, query: asked[index][0], caller, answer }, () =>
            expect(shown(answer)).toEqual(shown(before[index])),
          );
        for (let round = 0; round < 2; round++) {
          if (round > 0) disturb(random, world, caller);
          if (round > 0) await db.run(fillStatements(world));
          for (const [index, answer] of (await askAll(asked, check)).entries()) {
            check(index, answer);
            share.count(asked[index][0], answer);
          }
        }
      } finally {
        await Promise.all([close(), installed.close()]);
      }
    });
    expect(share.report('Non-interference')).toBeGreaterThanOrEqual(0.8);
  },
  600_000,
);
