import postgres from 'postgres';
import type { Bench } from '../bench.ts';
import { statementOf } from '../statement.ts';

const SMALL = 'sales(where: { customer_id: { eq: $n } }) { rows { status order_count order_total } }';
const LARGE =
  'sales(where: { order_id: { gt: $n } }, limit: 50000) { rows { order_id status created_at order_total } }';
/** Stands for the filter's value while the SQL is fetched. */
const MARK = 4242;

const documentOf = (field: string): string => `query ($n: Int) { ${field} }`;

/** What GraphQL adds to the time of the same SQL sent straight to Postgres. */
export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  const server = await bench.serve(project);
  const sql = postgres(project.url as string, { max: 16 });
  // No filter value is used twice, so that no answer comes from the cache.
  let unused = 0;
  const next = (): number => ++unused;
  const steps = async (field: string) => {
    const { text, values } = await statementOf(server, field.replace('$n', String(MARK)));
    const bound = (n: number) => values.map((value) => (value === String(MARK) ? String(n) : value));
    return {
      direct: () => sql.unsafe(text, bound(next()), { prepare: true }).values(),
      variable: () => server.ask(documentOf(field), { n: next() }),
      literal: () => server.ask(`{ ${field.replace('$n', String(next()))} }`),
      repeated: () => server.ask(documentOf(field), { n: 1 }),
    };
  };
  const [small, large] = [await steps(SMALL), await steps(LARGE)];
  const beside = async (
    Work: string,
    ours: () => Promise<unknown>,
    direct: () => PromiseLike<unknown>,
    runs: number,
  ) => {
    const options = { runs, warmUps: runs };
    const [ms, directMs] = [await bench.median(ours, options), await bench.median(direct, options)];
    return { Work, 'Baseview, ms': ms, 'SQL, ms': directMs, 'Added, ms': ms - directMs, Ratio: ms / directMs };
  };
  const httpMs = await bench.median(() => server.ask('{ __typename }'), { runs: 1500, warmUps: 1500 });
  bench.table([
    { Work: 'HTTP alone: a request with no SQL', 'Baseview, ms': httpMs },
    await beside('Small query, new variable', small.variable, small.direct, 1500),
    await beside('Small query, new document', small.literal, small.direct, 1000),
    await beside('50,000 rows', large.variable, large.direct, 11),
    await beside('50,000 rows, repeated', large.repeated, large.direct, 5),
  ]);
  const rate = async (Work: string, step: () => Promise<unknown>) => ({
    Work,
    'Requests a second, 16 connections': (await bench.load(step, { seconds: 2 })).perSecond,
  });
  bench.table([
    await rate('Small query, repeated', small.repeated),
    await rate('Small query, new variable', small.variable),
    await rate('Small query, new document', small.literal),
  ]);
  await sql.end();
}
