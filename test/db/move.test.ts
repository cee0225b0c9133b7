import { expect } from '@jest/globals';
import { PIPELINE_ENV, PIPELINE_MODEL, signUp } from '../server/shop.ts';
import { createProject, embeddedFolder, onRealServer, serve } from '../support/index.ts';

const CONTENTS = [
  'select seq, event_id, received_at, body from baseview.webhook_events order by 1',
  'select * from baseview_data.signups order by id',
  'select * from baseview_data.signups_history order by _version_id',
  'select * from baseview_data.signups__tags order by 1, 2, 3',
];

onRealServer.test('the embedded database moves to a server, which carries on from where it stopped', async () => {
  const project = await createProject({ model: PIPELINE_MODEL, env: PIPELINE_ENV });
  await embeddedFolder(project.folder);
  const before = await serve(project, { env: { DATABASE_URL: undefined } });
  const many = Array.from({ length: 3000 }, (_, id) => ({
    event: `many-${id}`,
    id: 100 + id,
    seats: 1,
    note: 'n'.repeat(400),
  }));
  await signUp(before, many);
  await signUp(before, { event: 'a', id: 1, seats: 3, tags: ['tab\t', 'é\\'] });
  await signUp(before, { event: 'b', id: 1, seats: 8, tags: ['line\n'] });
  await before.runtime.builder.build();
  const stored = await Promise.all(
    CONTENTS.map(async (each) => [
      ...(await before.runtime.database.sql
        .unsafe(each)
        .values()
        .parsers(() => null)),
    ]),
  );
  expect((await project.cli('move')).stderr).toContain('Stop "baseview serve" first');
  await before.close();

  expect(await project.cli('move')).toMatchObject({ status: 0, stderr: '' });
  expect(await Promise.all(CONTENTS.map(project.rows))).toEqual(stored);
  expect((await project.cli('move')).stderr).toContain('nothing was copied');

  const after = await serve(project);
  expect(await after.rows('signups { rows { seats large small } }')).toEqual([{ seats: 3008, large: 1, small: 3000 }]);
  await signUp(after, { event: 'a', id: 1, seats: 3 });
  await signUp(after, { event: 'c', id: 1, seats: 9 });
  expect(await after.rows('signups { rows { seats } }')).toEqual([{ seats: 3009 }]);
  const history = await project.rows(
    'select seats from baseview_data.signups_history where id = 1 order by _version_id',
  );
  expect(history).toEqual([['3'], ['8'], ['9']]);
});
