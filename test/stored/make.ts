// Writes RELEASE/stored.sql with the present code. It needs TEST_DATABASE_URL and pg_dump.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { cleanUp } from '../support/cleanup.ts';
import { serve } from '../support/server.ts';
import { fileOf, order, projectOf, send } from './release.ts';

const [, , release = ''] = process.argv;
try {
  const project = await projectOf(release);
  project.write('customers.csv', 'id,name\n1,Acme Ltd\n2,Globex\n');
  const server = await serve(project);
  await send(server, order(1, 1, 'open', [10]), order(2, 1, 'paid', [20, 2.5]), order(3, 1, 'open', [30]));
  await send(server, order(1, 2, 'paid', [11]), order(3, 3, 'void', []), { event: 'keyless' });
  project.write('customers.csv', readFileSync(fileOf(release, 'customers.csv')));
  await server.runtime.builder.build();
  await server.runtime.ingest.stop();
  await send(server, order(4, 4, 'paid', [40]));
  await server.close();
  const dump = execFileSync('pg_dump', ['--inserts', '--no-owner', project.url ?? ''], { encoding: 'utf8' });
  // Comments, psql's own commands, and settings that would outlast the script.
  const kept = dump.split('\n').filter((line) => !/^($|--|\\|SET |SELECT pg_catalog\.set_config)/.test(line));
  writeFileSync(fileOf(release, 'stored.sql'), `${kept.join('\n')}\n`);
} finally {
  await cleanUp();
}
