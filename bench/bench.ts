import { afterFile } from '../test/support/cleanup.ts';
import { postgresPrograms, startCluster } from '../test/support/cluster.ts';
import { createProject, type Project } from '../test/support/project.ts';
import { load, median, peakMegabytes, timed } from './measure.ts';
import { type BenchServer, startServer } from './server.ts';
import { generateStar, STAR_MODEL } from './star.ts';

const POSTGRES_SETTINGS = { shared_buffers: '1GB', work_mem: '64MB', random_page_cost: '1.1', jit: 'off', fsync: 'on' };
const ORDER_ITEMS = 1_200_000;

export type Bench = Awaited<ReturnType<typeof createBench>>;

/** What a section is handed. `scale` asks for ten times the usual size. */
export async function createBench({ scale }: { scale: boolean }) {
  if (!postgresPrograms()) throw new Error("The benchmarks need Postgres's server programs.");
  const cluster = await startCluster(POSTGRES_SETTINGS);
  process.once('exit', cluster.remove);
  process.env.TEST_DATABASE_URL = cluster.url;
  const stars = new Map<number, Promise<Project>>();
  const servers: BenchServer[] = [];
  const stopServers = async (): Promise<unknown> => Promise.all(servers.splice(0).map((server) => server.stop()));

  return {
    ...{ scale, cluster, load, median, timed, peakMegabytes, table, stopServers },
    /** A working folder with an empty database of its own. */
    project: createProject,

    /** The star schema and its model. Sections share it, so leave its tables as they are. */
    async star(items = scale ? 10 * ORDER_ITEMS : ORDER_ITEMS): Promise<Project> {
      if (!stars.has(items))
        stars.set(
          items,
          createProject().then((project) => generateStar(project, items)),
        );
      const project = await (stars.get(items) as Promise<Project>);
      project.write('semantic/model.yml', STAR_MODEL);
      return project;
    },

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
