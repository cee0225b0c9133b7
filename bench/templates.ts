// Each set of data is generated once, in a database that sections then copy.
import { createHash } from 'node:crypto';
import type { Sql } from 'postgres';
import { createPool } from '../src/db/pool.ts';
import { createProject, type Project } from '../test/support/project.ts';

/** Lists of statements that make some data. Those in one list run side by side. */
type Steps = readonly (readonly string[])[];

/** A working folder with this model, whose database holds the data. */
export async function projectWith(serverUrl: string, steps: Steps, model: string): Promise<Project> {
  const server = createPool(serverUrl, { max: 1 });
  const template = await templateOf(server, serverUrl, steps);
  const project = await createProject({ model });
  const own = server(new URL(project.url as string).pathname.slice(1));
  await server`drop database ${own} with (force)`;
  await server`create database ${own} template ${server(template)} strategy file_copy`;
  await server.end();
  return project;
}

async function templateOf(server: Sql, serverUrl: string, steps: Steps): Promise<string> {
  const name = `baseview_bench_${createHash('sha256').update(JSON.stringify(steps)).digest('hex').slice(0, 12)}`;
  if ((await server`select from pg_database where datname = ${name}`).length === 0) {
    const draft = `${name}_draft`;
    await server`drop database if exists ${server(draft)} with (force)`;
    await server`create database ${server(draft)}`;
    const sql = createPool(Object.assign(new URL(serverUrl), { pathname: draft }).href, { max: 4 });
    for (const statements of [...steps, ['vacuum (freeze, analyze)']])
      await Promise.all(statements.map((statement) => sql.unsafe(statement)));
    await sql.end();
    await server`alter database ${server(draft)} rename to ${server(name)}`;
  }
  return name;
}
