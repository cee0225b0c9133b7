import { exampleFiles } from '../../test/support/example.ts';
import type { Bench } from '../bench.ts';

const QUERY = 'query ($id: Int) { sales(where: { order_id: { ne: $id } }) { rows { country revenue } } }';

/** What a newcomer waits for with the example, on each database. */
export async function run(bench: Bench): Promise<void> {
  const rows = [];
  for (const [database, env] of Object.entries({ Postgres: {}, embedded: { DATABASE_URL: undefined } })) {
    const project = await bench.project({ files: exampleFiles(), env });
    const first = await bench.serve(project);
    await first.stop();
    const server = await bench.serve(project);
    const command = async (...args: string[]): Promise<void> => {
      const { status, output } = await project.cli(args);
      if (status !== 0) throw new Error(output);
    };
    rows.push({
      Database: database,
      'First start, ms': first.startMs,
      'Later start, ms': server.startMs,
      '`--help`, ms': await bench.median(() => command('--help'), { runs: 3 }),
      '`query`, ms': await bench.median(() => command('query', QUERY), { runs: 3 }),
      'New query, ms': await bench.median((id) => server.ask(QUERY, { id }), { runs: 50, warmUps: 20 }),
      'Repeated query, ms': await bench.median(() => server.ask(QUERY), { runs: 500, warmUps: 500 }),
      "Server's peak, MB": server.peakMegabytes(),
      'Stop, ms': await bench.timed(server.stop),
    });
  }
  bench.table(rows);
}
