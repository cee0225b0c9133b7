import type { Project } from '../test/support/project.ts';
import type { Bench } from './bench.ts';
import type { BenchServer } from './server.ts';

/** Each feature as GraphQL, and as the SQL that someone who knows the data would write. */
export type Features = Record<string, [graphql: string, sql: string]>;

/** Checks that both give the same rows, and prints their times. */
export async function compareWithSql(
  bench: Bench,
  server: BenchServer,
  project: Project,
  features: Features,
): Promise<void> {
  const rows = [];
  for (const [feature, [graphql, sql]] of Object.entries(features)) {
    if (!bench.only.test(feature)) continue;
    const answer = await server.result(graphql);
    assertSame(feature, answer.rows ?? answer.records, await project.rows(sql));
    const own = await bench.median(() => server.ask(`{ ${graphql} }`), { runs: 5, warmUps: 0 });
    const byHand = await bench.median(() => project.rows(sql), { runs: 5, warmUps: 0 });
    rows.push({ Feature: feature, 'Baseview, ms': own, 'SQL, ms': byHand, Ratio: own / byHand });
  }
  bench.table(rows);
}

function assertSame(feature: string, rows: readonly object[], reference: readonly (string | null)[][]): void {
  const shown = (cells: readonly unknown[] = []): string =>
    cells.map((cell) => (Number.isNaN(Number(cell)) ? cell : Number(cell).toPrecision(9))).join();
  const wrong = rows.findIndex((row, index) => shown(Object.values(row)) !== shown(reference[index]));
  if (rows.length === 0 || wrong >= 0) throw new Error(`${feature}: row ${wrong} is not ${shown(reference[wrong])}.`);
}
