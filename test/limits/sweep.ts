import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import {
  ADMIN_CLAIMS,
  type CliRun,
  clientOf,
  createProject,
  eventually,
  type Project,
  type ProjectOptions,
  startCli,
} from '../support/index.ts';
import { capEachCase, embeddedPids, expectWithinCap, HEAP_CAP } from './memory.ts';

export const MB = 2 ** 20;
export const ROWS = 120_000;
export const TOKEN = 'a-token-for-the-sweep';
export const SENDER = { authorization: `Bearer ${TOKEN}` };
/** An admin whose token outlasts any jump of the clock. */
export const LASTING = { ...ADMIN_CLAIMS, exp: Math.floor(Date.now() / 1000) + 7 * 86_400 };
/** A query of the view `gated` waits for as long as this advisory lock is held. */
export const GATE = 7;

export const times = <Item>(count: number, item: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => item(index));
export const nested = (depth: number, open: string, core: string, close: string) =>
  open.repeat(depth) + core + close.repeat(depth);

export interface Limit {
  readonly what: string;
  /** A size that is served, at the limit or near it, and one just past the limit. */
  readonly sizes: readonly [served: number, past: number];
  /** Sends input of that size, and gives the outcome as text. */
  send(size: number): Promise<string>;
  readonly served: string | RegExp;
  readonly past: string | RegExp;
}

/** Tries each limit from both sides. The cap on time is Jest's `testTimeout`. */
export function sweep(limits: readonly Limit[]): void {
  describe.each(limits)('$what', ({ sizes, send, served, past }) => {
    test(`${sizes[0]} is served`, async () => expect(await send(sizes[0])).toMatch(served));
    test(`${sizes[1]} is past the limit`, async () => expect(await send(sizes[1])).toMatch(past));
  });
}

/**
 * For sizes that have no limit. Ten times the usual size may take twenty times as long, which leaves room for noise
 * and none for work that grows with the square. `send` checks its own outcome.
 */
export function tenfold(what: string, usual: number, send: (size: number) => Promise<unknown>, define = test): void {
  const timed = async (size: number) => {
    const startedAt = performance.now();
    await send(size);
    return Math.round(performance.now() - startedAt);
  };
  const compare = async () => {
    const [small, large] = [await timed(usual), await timed(10 * usual)];
    process.stderr.write(`${usual} ${what}: ${small} ms. Ten times as many: ${large} ms\n`);
    expect(large).toBeLessThan(20 * small);
  };
  define(`${10 * usual} ${what} take time in proportion to ${usual}`, compare, 120_000);
}

const SQL = `
  create table items (id int primary key, kind text, at timestamptz);
  insert into items select n, 'k' || n % 10, '2024-01-01Z'::timestamptz + n * interval '1 minute'
    from generate_series(1, ${ROWS}) n;
  analyze items;
  create function gate() returns int language sql as 'select pg_advisory_xact_lock_shared(${GATE}); select 1';
  create view slow as select 1 as id from pg_sleep(600);
  create view gated as select gate() as id;`;

const MODEL = `
webhooks:
  intake: { provider: token, secret_env: INTAKE_TOKEN }
tables:
  items:
    from: public.items
    track_changes: true
    dimensions: { page: "rpad(id::text, 16384, 'x')" }
    measures: { n: count(*) }
  slow: { from: public.slow, measures: { n: count(*) } }
  gated: { from: public.gated, measures: { n: count(*) } }
views:
  slow: { base: slow, fields: { n: slow.n } }
  items:
    base: items
    fields: { id: items.id, kind: items.kind, at: items.at, page: items.page, n: items.n }
  gated:
    base: gated
    fields: { id: gated.id, n: gated.n }
`;

const preload = (name: string) => `--import=${new URL(`preload/${name}.js`, import.meta.url)}`;

export interface ServerOptions extends Omit<ProjectOptions, 'model'> {
  /** Whether `jump` can move the server's clock. */
  readonly clock?: boolean;
}

/** The built server under caps on memory. A case fails if the server does not answer after it. */
export function cappedServer(moreModel = '', { sql = '', files, env, clock }: ServerOptions = {}) {
  const site = { start, jump } as ReturnType<typeof clientOf> & {
    project: Project;
    run: CliRun;
    sqlPort: number;
    start: typeof start;
    jump: typeof jump;
  };
  const isRunning = () => site.run?.child.exitCode === null && site.run.child.signalCode === null;

  async function start() {
    site.run = startCli('serve --port 0 --sql-port 0', { cwd: site.project.folder, env: site.project.env });
    await eventually(() => expect(site.run.output()).toMatch(/SQL +port \d+/));
    const [, url = '', port] = /ready at (\S+).*?SQL +port (\d+)/s.exec(site.run.output()) ?? [];
    Object.assign(site, clientOf(url), { sqlPort: Number(port) });
  }

  async function jump(seconds: number) {
    site.project.write('jump', String(seconds * 1000));
    site.run.child.kill('SIGUSR2');
    await eventually(() => expect(existsSync(join(site.project.folder, 'jump'))).toBe(false));
  }

  beforeAll(async () => {
    site.project = await createProject({
      sql: SQL + sql,
      model: MODEL,
      files: { 'semantic/more.yml': moreModel, ...files },
      env: {
        NODE_OPTIONS: clock ? `${HEAP_CAP} ${preload('clock')}` : HEAP_CAP,
        INTAKE_TOKEN: TOKEN,
        ...env,
      },
    });
  });
  // A server that one case has killed is replaced, so that the others still tell something.
  beforeEach(async () => void (isRunning() || (await start())));
  capEachCase('server', () => (isRunning() ? [Number(site.run.child.pid)] : []));
  capEachCase('embedded database', () => embeddedPids(site.project.folder));
  afterEach(async () => {
    const answer = await site.result('items { total { n } }', { as: LASTING }).catch(async (error) => {
      site.run.child.kill('SIGKILL');
      return `${error}\n${(await site.run.finished).stderr.slice(-2000)}`;
    });
    expect(answer).toEqual({ total: { n: ROWS } });
  });
  return site;
}

/** Runs the built commands on a model, under caps on memory. */
export function cappedCommands({ sql, env }: Pick<ProjectOptions, 'sql' | 'env'> = {}) {
  const commands = { run } as { project: Project; run: typeof run };

  /** Gives the exit status and the start of the output. */
  async function run(command: string, model: string, moreEnv?: ProjectOptions['env']) {
    const { project } = commands;
    const lastStatus = join(project.folder, 'last-status');
    rmSync(lastStatus, { force: true });
    project.write('semantic/model.yml', model);
    const { status, output } = await project.cli(command, { env: moreEnv });
    if (status !== null) expectWithinCap('command', readFileSync(lastStatus, 'utf8'));
    return `exit ${status} ${output.slice(0, 1000)}`;
  }

  beforeAll(async () => {
    commands.project = await createProject({
      sql,
      env: { NODE_OPTIONS: `${HEAP_CAP} ${preload('last-status')}`, ...env },
    });
  });
  capEachCase('embedded database', () => embeddedPids(commands.project.folder));
  return commands;
}
