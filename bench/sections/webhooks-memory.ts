import type { Bench } from '../bench.ts';
import { CONNECTIONS, click, MODEL, SECRET } from '../webhooks/events.ts';
import { post } from '../webhooks/sender.ts';

/** A million events, with the server's memory read along the way, and then a replay of them. */
export async function run(bench: Bench): Promise<void> {
  const project = await bench.project({ model: MODEL, env: { SECRET } });
  const server = await bench.serve(project);
  const url = `${server.url}/webhooks/app`;
  const oneAndQuery = await bench.median(async (n) => {
    await post(url, 1, 1, () => click(n));
    await server.ask('{ clicks { rows { n } } }');
  });
  bench.table([{ Work: 'One event, then a query that counts it', ms: oneAndQuery }]);

  const step = bench.scale ? 2_000_000 : 200_000;
  const [{ n: first }] = await server.rows('clicks { rows { n } }');
  const rows = [];
  for (let sent = step; sent <= 5 * step; sent += step) {
    const started = performance.now();
    await post(url, CONNECTIONS, step, click);
    const [{ n }] = await server.rows('clicks { rows { n } }');
    const ms = performance.now() - started;
    if (n !== first + sent) throw new Error(`${sent} events were sent, and ${n - first} were counted.`);
    rows.push({
      'Events so far': sent,
      'Sustained, a second': (step / ms) * 1000,
      'Peak memory, MB': server.peakMegabytes(),
    });
  }
  bench.table(rows);
  const replayMs = await bench.timed(() => server.result('mutation { replay(table: "clicks") }'));
  bench.table([{ Work: 'A replay of them all', seconds: replayMs / 1000, 'Peak memory, MB': server.peakMegabytes() }]);
}
