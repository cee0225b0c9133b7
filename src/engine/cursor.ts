import { type Cursor, openCursor, type SendTogether } from '../db/cursor.ts';
import type { Database } from '../db/database.ts';
import type { Request, TextResult } from '../db/send.ts';
import type { CompiledPlan } from '../plan/plan.ts';
import { certain } from '../query/collections.ts';
import { withDeclaredDigits } from './declared-digits.ts';
import type { Executor, OpenSnapshot, Task } from './executor.ts';
import { readTransaction, reserve } from './transaction.ts';

export interface QueryCursor extends Cursor, Pick<OpenSnapshot, 'confirm'> {
  readonly plan: CompiledPlan;
}

/**
 * The embedded database has one session, which a long read must not hold. There the result is stored first, and each
 * batch is fetched in a transaction of its own.
 */
export function openQueryCursor(database: Database, executor: Executor, task: Task): Promise<QueryCursor> {
  const { settings } = task.work.generation.model;
  const sendAlone: SendTogether = async (requests) => {
    const connection = await reserve(database.reader, task.signal);
    const short = readTransaction({ database, connection, settings, reads: [], signal: task.signal });
    return short.send(requests, { last: true }).finally(short.end);
  };
  const held = database.backend.singleSession ? { pool: database.reader, send: sendAlone } : undefined;

  return executor.open(task, async ({ transaction, plans, statements, confirm, close }) => {
    const plan = plans[0] as CompiledPlan;
    const send: SendTogether = (requests) => transaction.send(requests, { last: held !== undefined });
    const cursor = await openCursor(send, certain(statements[0], 'a statement'), held);
    if (held) await close();
    const read = async (text: string, values?: Request['values']): Promise<TextResult> =>
      (await (held?.send ?? send)([{ text, values }]))[0] as TextResult;
    // A copy's values come from no stored column, and an export's types must not depend on who answered.
    const { text, values } = plan.statement;
    const origins =
      plan.columnScans.length > 0 ? await read(`select * from (${text}) answer limit 0`, values) : cursor.first;
    const columns = await withDeclaredDigits(plan.columns, origins.columns, read);
    return { ...cursor, plan: { ...plan, columns }, confirm, close: held ? cursor.close : close };
  });
}
