import { TPCH_MODEL, tpchData } from '../test/plan/tpch/data.ts';
import { afterFile } from '../test/support/cleanup.ts';
import { postgresPrograms, startCluster } from '../test/support/cluster.ts';
import { createProject, type Project } from '../test/support/project.ts';
import { load, median, peakMegabytes, timed } from './measure.ts';
import { type BenchServer, startServer } from './server.ts';
import { STAR_MODEL, starData } from './star.ts';
import { projectWith } from './templates.ts';

const POSTGRES_SETTINGS = {
  shared_buffers: '1GB',
  work_mem: '64MB',
  random_page_cost: '1.1',
  jit: 'off',
  fsync: 'on',
  maintenance_work_mem: '512MB',
  max_wal_size: '8GB',
};
const ORDER_ITEMS = 1_200_000;

export type Bench = Awaited<ReturnType<typeof createBench>>;

export interface BenchOptions {
  /** Asks for ten times the usual size. */
  readonly scale: boolean;
  /** Multiplies the rows of the star and of TPC-H's tables. */
  readonly size: number;
  /** In a race of many questions, asks only those whose names match. */
  readonly only: RegExp;
  /** A superuser's URL for a Postgres to use in place of a throwaway one. It keeps the generated data for the next run. */
  readonly postgres: string | undefined;
}

async function throwawayPostgres(): Promise<string> {
  if (!postgresPrograms()) throw new Error("The benchmarks need Postgres's server programs.");
  const cluster = await startCluster(POSTGRES_SETTINGS);
  process.once('exit', cluster.remove);
  return cluster.url;
}

/** What a section is handed. */
export async function createBench({ scale, size, only, postgres }: BenchOptions) {
  const url = postgres ?? (await throwawayPostgres());
  process.env.TEST_DATABASE_URL = url;
  const items = Math.round(size * ORDER_ITEMS);
  const tpchScale = size / 10;
  const servers: BenchServer[] = [];
  const stopServers = async (): Promise<unknown> => Promise.all(servers.splice(0).map((server) => server.stop()));

  return {
    ...{ scale, only, items, tpchScale, load, median, timed, peakMegabytes, table, stopServers },
    /** A working folder with an empty database of its own. */
    project: createProject,

    /** The same, with the star schema and its model. */
    star: (rows = items) => projectWith(url, starData(rows), STAR_MODEL),
    /** The same, with data of TPC-H's shape and its model. */
    tpch: (scale = tpchScale) => projectWith(url, [[tpchData(scale)]], TPCH_MODEL),

    /** Runs the built `baseview serve` until the section ends. */
    async serve(project: Project, ...flags: string[]): Promise<BenchServer> {
      const server = await startServer(project, flags);
      servers.push(server);
      afterFile(server.stop);
      return server;
    },
  };
}

/** Prints rows as a Markdown table. */
function table(rows: readonly Record<string, string | number | undefined>[]): void {
  const headings = [...new Set(rows.flatMap(Object.keys))];
  const cell = (value: string | number = ''): string =>
    typeof value === 'string'
      ? value
      : value.toLocaleString('en', { maximumFractionDigits: Math.abs(value) < 100 ? 2 : 0 });
  const lines = [
    headings,
    headings.map(() => '---'),
    ...rows.map((row) => headings.map((heading) => cell(row[heading]))),
  ];
  console.log(`\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}
