// Serves an installed random world from column copies as well, and counts how many grouped queries those answer.
import pino from 'pino';
import { createColumnService } from '../../src/columns/service.ts';
import { createEngine } from '../../src/engine/engine.ts';
import { syncTriggers } from '../../src/freshness/triggers.ts';
import { wantedTracking } from '../../src/rollups/tracking.ts';
import { askerOf, fillStatements } from './oracle/install.ts';
import { randomRow } from './oracle/world.ts';

const SETTINGS = { track_changes: true, column_min_rows: 0, cache_megabytes: 0 };

export class Share {
  grouped = 0;
  copied = 0;
  reasons = new Map();

  count(query, { plan }) {
    if (!plan || query.records) return;
    this.grouped++;
    if (plan.columnScans.length > 0) return void this.copied++;
    const reason = plan.columnsPassedOver?.replace(/\bt\d\b/, 'a table');
    this.reasons.set(reason, (this.reasons.get(reason) ?? 0) + 1);
  }

  /** Prints the share, with the reasons for the rest, and gives it. */
  report(what) {
    const reasons = [...this.reasons].sort((a, b) => b[1] - a[1]).map(([reason, count]) => `  ${count}: ${reason}\n`);
    const percent = Math.floor((100 * this.copied) / this.grouped);
    process.stderr.write(
      `${what}: copies answered ${this.copied} of ${this.grouped} grouped queries (${percent}%)\n${reasons.join('')}`,
    );
    return this.copied / this.grouped;
  }
}

export async function onCopies({ database }, bound) {
  // Beside a made-up size, the few real rows would pass for a selection that an index finds.
  const tables = new Map([...bound.tables].map(([name, table]) => [name, { ...table, estimatedRows: 10 }]));
  const model = { ...bound.model, settings: { ...bound.model.settings, ...SETTINGS } };
  const generation = { ...bound, tables, model };
  expect(await syncTriggers(database, await wantedTracking(generation, database))).toEqual([]);
  const models = { current: () => generation, refresh: async () => generation, onChange: () => () => {} };
  const options = { database, models, log: pino({ level: 'silent' }) };
  const copies = createColumnService(options);
  const engine = createEngine({ ...options, copies, catchUp: async () => {} });
  const ask = askerOf(engine);
  copies.start();

  /** Answers each `[query, caller]`. Those that find their copy missing are asked again once it is made, after `onEarly` has seen that answer. */
  async function askAll(asked, onEarly) {
    const answers = [];
    for (const [query, caller] of asked) answers.push(await ask(query, caller));
    await copies.settle();
    for (const [index, [query, caller]] of asked.entries()) {
      if (
        !/being made|lacks/.test(answers[index].plan?.columnsPassedOver ?? '') ||
        answers[index].plan.columnScans.length
      )
        continue;
      onEarly(index, answers[index]);
      answers[index] = await ask(query, caller);
    }
    return answers;
  }
  return { askAll, close: () => Promise.all([engine.close(), copies.stop()]) };
}

/** Updates, deletes or adds one row in some tables, in the world and in the database. An added one may be a missing parent. */
export async function writeRandomly(db, random, world) {
  const statements = random
    .some(
      world.tables.filter(({ shape }) => shape === 'plain'),
      1,
      3,
    )
    .map((table) => {
      const id = random.pick([1, 1, 2, 2, 3, 4, 6, 99]);
      const written = random.chance(25) ? [] : [randomRow(random, table, id)];
      table.rows = [...table.rows.filter((row) => row.id !== id), ...written];
      return fillStatements({ tables: [{ ...table, rows: written }] }).replace(';', ` where id = ${id};`);
    });
  await db.run(statements.join('\n'));
}
