import type { Bench } from '../bench.ts';

const QUERIES = 100_000;
const REPORTS = 4;
const CONNECTIONS = 16;
const CUSTOMERS = 50_000;
const REPEATED = '{ sales { rows { country revenue } } }';
const SMALL = `query ($customer: Int, $other: String) {
  sales(where: { customer_id: { eq: $customer }, status: { ne: $other } }) { rows { status order_total } } }`;

/** The rate of cached answers, then the rate and the memory as distinct queries fill the cache several times over. */
export async function run(bench: Bench): Promise<void> {
  const server = await bench.serve(await bench.star());
  await server.ask(REPEATED);
  const { perSecond } = await bench.load(() => server.ask(REPEATED), { connections: CONNECTIONS });
  const rows = [{ Work: 'One repeated query', 'A second': perSecond, 'Peak MB': server.peakMegabytes() }];

  let asked = 0;
  for (let report = 1; report <= REPORTS; report++) {
    const until = (QUERIES * report) / REPORTS;
    const caller = async (): Promise<void> => {
      while (asked < until) await server.ask(SMALL, { customer: 1 + (asked % CUSTOMERS), other: `${asked++}` });
    };
    const milliseconds = await bench.timed(() => Promise.all(Array.from({ length: CONNECTIONS }, caller)));
    rows.push({
      Work: `Up to ${until.toLocaleString('en')} distinct queries`,
      'A second': (1000 * QUERIES) / REPORTS / milliseconds,
      'Peak MB': server.peakMegabytes(),
    });
  }
  bench.table(rows);
}
