import { afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { type CliRun, clientOf, createProject, eventually, type Project, startCli } from '../support/index.ts';

export const MB = 2 ** 20;
export const ROWS = 120_000;
export const HEAP_CAP = { NODE_OPTIONS: '--max-old-space-size=1024' };
export const SENDER = { authorization: 'Bearer a-token-for-the-sweep' };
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

const SQL = `
  create table items (id int primary key, kind text, at timestamptz);
  insert into items select n, 'k' || n % 10, '2024-01-01Z'::timestamptz + n * interval '1 minute'
    from generate_series(1, ${ROWS}) n;
  analyze items;
  create function gate() returns int language sql as 'select pg_advisory_xact_lock_shared(${GATE}); select 1';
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
  gated: { from: public.gated, measures: { n: count(*) } }
views:
  items:
    base: items
    fields: { id: items.id, kind: items.kind, at: items.at, page: items.page, n: items.n }
  gated:
    base: gated
    fields: { id: gated.id, n: gated.n }
`;

/** The built server in a process with a capped heap. A case fails if the server does not answer after it. */
export function cappedServer(moreModel = '') {
  const site = {} as ReturnType<typeof clientOf> & { project: Project; sqlPort: number };
  let run: CliRun | undefined;

  beforeAll(async () => {
    const env = { ...HEAP_CAP, INTAKE_TOKEN: SENDER.authorization.split(' ')[1] };
    site.project = await createProject({ sql: SQL, model: MODEL, files: { 'semantic/more.yml': moreModel }, env });
  });
  // A server that one case has killed is replaced, so that the others still tell something.
  beforeEach(async () => {
    if (run && run.child.exitCode === null && run.child.signalCode === null) return;
    const started = startCli('serve --port 0 --sql-port 0', { cwd: site.project.folder, env: site.project.env });
    run = started;
    await eventually(() => expect(started.output()).toMatch(/SQL +port \d+/));
    const [, url = '', port] = /ready at (\S+).*?SQL +port (\d+)/s.exec(started.output()) ?? [];
    Object.assign(site, clientOf(url), { sqlPort: Number(port) });
  });
  afterEach(async () => {
    const answer = await site.result('items { total { n } }').catch(async (error) => {
      run?.child.kill('SIGKILL');
      return `${error}\n${(await run?.finished)?.stderr.slice(-2000)}`;
    });
    expect(answer).toEqual({ total: { n: ROWS } });
  });
  return site;
}
