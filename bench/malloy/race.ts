// Baseview through GraphQL with a token, beside Malloy's SQL and SQL written by hand, both sent straight to DuckDB.
import type { Project } from '../../test/support/project.ts';
import type { Bench } from '../bench.ts';
import { geometricMean, residentMegabytes } from '../measure.ts';
import { assertSameRows } from '../peers.ts';
import type { BenchServer } from '../server.ts';
import { whileWriting } from '../writes.ts';
import { loadPeer } from './peer.ts';

export interface Question {
  readonly name: string;
  /** One root field. */
  readonly graphql: string;
  /** Of a caller under a row rule. The peers have the rule as a filter. */
  readonly claims?: Record<string, unknown>;
  readonly malloy: string;
  readonly sql: string;
}

export interface Course {
  readonly project: Project;
  /** The schema that holds the tables. */
  readonly schema: string;
  readonly model: string;
  readonly malloyModel: string;
  /** The first one's SQL must also run on Postgres, and its answer must change with each write. */
  readonly questions: readonly Question[];
  /** The table by whose rows memory is divided. */
  readonly largestTable: string;
  /** Commits five rows. */
  write(): PromiseLike<unknown>;
}

const SETTINGS = 'settings: { track_changes: true, cache_megabytes: 0, query_timeout: 10 minutes }';
const WARM_UPS = 8;
const WRITES_A_SECOND = 40;
/** Every timed query follows this pause. Under writes it holds two of them, so that no query finds the copies current. */
const PAUSE_MS = 2000 / WRITES_A_SECOND;

/** Gives the server, with its copies made. */
export async function race(bench: Bench, course: Course): Promise<BenchServer> {
  const { project } = course;
  const questions = course.questions.filter(({ name }) => bench.only.test(name));
  project.write('semantic/model.yml', `${SETTINGS}\n${course.model}`);
  const { status, output } = await project.cli('build');
  if (status !== 0) throw new Error(output);
  const server = await bench.serve(project);
  const tokenFor = ({ claims }: Question): string => server.token(claims);
  await measureCopying(bench, course, server, questions);

  const timing = { runs: bench.scale ? 3 : 7, warmUps: 1, pauseMs: PAUSE_MS };
  const timeOurs = (question: Question): Promise<number> => {
    const token = tokenFor(question);
    return bench.median(() => server.ask(`{ ${question.graphql} }`, undefined, token), timing);
  };
  const peer = await loadPeer(project, course.schema);
  const compiled = peer.sqlOf(
    course.malloyModel,
    questions.map(({ malloy }) => malloy),
  );
  // A server in use has compiled its JavaScript.
  for (const question of questions)
    for (let round = 0; round < WARM_UPS; round++) await server.answer(question.graphql, tokenFor(question));
  const results = [];
  for (const [index, question] of questions.entries()) {
    const { rows, engine } = await server.answer(question.graphql, tokenFor(question));
    const timePeer = async (name: string, statement = ''): Promise<number> => {
      assertSameRows(`${question.name}, beside ${name}`, rows, await peer.rows(statement));
      return bench.median(() => peer.rows(statement), { ...timing, warmUps: 0 });
    };
    const [ours, malloy] = [await timeOurs(question), await timePeer('Malloy', compiled[index])];
    results.push({ question, engine, ours, malloy, byHand: await timePeer('SQL', question.sql), underWrites: 0 });
  }
  peer.close();
  for (const result of results)
    result.underWrites = await whileWriting(course.write, WRITES_A_SECOND, () => timeOurs(result.question));
  await assertFresh(course, server);

  const rows = results.map(({ question, engine, ours, malloy, byHand, underWrites }) => ({
    Question: question.name,
    Engine: engine,
    'Baseview, ms': ours,
    'Malloy, ms': malloy,
    'By hand, ms': byHand,
    'Under writes, ms': underWrites,
    'Times Malloy': malloy / ours,
    'Times by hand': byHand / ours,
    'Speed kept under writes': ours / underWrites,
  }));
  const means = (['Times Malloy', 'Times by hand', 'Speed kept under writes'] as const).map((heading) => [
    heading,
    geometricMean(rows.map((row) => row[heading])),
  ]);
  bench.table([...rows, { Question: 'Geometric mean', ...Object.fromEntries(means) }]);
  return server;
}

async function measureCopying(
  bench: Bench,
  { project, largestTable }: Course,
  server: BenchServer,
  questions: readonly Question[],
): Promise<void> {
  const before = residentMegabytes(server.pid);
  const waitedMs = await bench.timed(() =>
    server.awaitCopies(questions.map(({ graphql, claims }) => ({ field: graphql, as: server.token(claims) }))),
  );
  const grown = residentMegabytes(server.pid) - before;
  const copies = await server.copies();
  const megabytes = copies.reduce((sum, { bytes }) => sum + Number(bytes), 0) / 2 ** 20;
  const rowCount = Number((await project.rows(`select count(*) from ${largestTable}`))[0]?.[0]);
  bench.table([
    {
      Rows: rowCount,
      Copies: copies.length,
      'Copying each once, s': copies.reduce((sum, { copyMs }) => sum + (copyMs ?? 0), 0) / 1000,
      'Asking every question once and waiting for its copies, s': waitedMs / 1000,
      'The copies hold, MB': megabytes,
      'For each million rows, MB': megabytes / (rowCount / 1e6),
      'The server grew by, MB': grown,
    },
  ]);
}

async function assertFresh({ project, questions, write }: Course, server: BenchServer): Promise<void> {
  const { graphql, sql } = questions[0] as Question;
  await write();
  assertSameRows('Right after a write', await server.rows(graphql), await project.rows(sql));
}
