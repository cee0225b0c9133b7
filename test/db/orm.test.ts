import { expect, test } from '@jest/globals';
import { eq } from 'drizzle-orm';
import { bigint, date, jsonb, pgTable, text, timestamp } from 'drizzle-orm/pg-core';
import { ormOn } from '../../src/db/orm.ts';
import { createDatabase } from '../support/index.ts';

const { database, sql, rows } = await createDatabase(
  'create table notes (id bigint primary key, at timestamptz, day date, body jsonb, tags text[])',
);
const notes = pgTable('notes', {
  id: bigint({ mode: 'number' }).primaryKey(),
  at: timestamp({ withTimezone: true }),
  day: date(),
  body: jsonb(),
  tags: text().array(),
});

test('Drizzle reads back what it wrote', async () => {
  const note = {
    id: 1,
    at: new Date('2024-03-01T10:00:00.123Z'),
    day: '2024-03-01',
    body: { a: [1] },
    tags: ['x', 'y"'],
  };
  await database.orm.insert(notes).values(note);
  expect(await database.orm.select().from(notes).where(eq(notes.id, 1))).toEqual([note]);
  expect(await rows("select body->'a' from notes where id = 1")).toEqual([['[1]']]);
});

test('Drizzle leaves the driver converting dates and objects', async () => {
  const at = new Date('2024-03-01T10:00:00Z');
  const [row] = await sql`select ${at}::timestamptz as at, ${sql.json({ a: 1 })}::jsonb as body`;
  expect(row).toEqual({ at, body: { a: 1 } });
});

test('a string given for JSON is taken as JSON text, every time', async () => {
  for (const prepare of [false, true, true]) {
    const [row] = await sql.unsafe("select $1::jsonb->>'n' as n", ['{"n": 12345678901234567890}'], { prepare });
    expect(row?.n).toBe('12345678901234567890');
  }
});

test("Drizzle's writes roll back with the transaction around them", async () => {
  const undo = new Error('undo');
  const inDriver = sql.begin(async (tx) => {
    await ormOn(tx).insert(notes).values({ id: 2 });
    throw undo;
  });
  await expect(inDriver).rejects.toBe(undo);
  await database.orm.transaction(async (tx) => {
    await tx.insert(notes).values({ id: 3 });
    const inner = tx.transaction(async (nested) => {
      await nested.insert(notes).values({ id: 4 });
      throw undo;
    });
    await expect(inner).rejects.toBe(undo);
  });
  expect(await rows('select id from notes where id > 1')).toEqual([['3']]);
});
