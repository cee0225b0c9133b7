import { expect, test } from '@jest/globals';
import { createProject, docExamples } from '../support/index.ts';

const model = docExamples('docs/deployment.md', 'yaml').find(({ info }) => info === 'citus')?.code ?? '';
const project = await createProject({
  model,
  files: {
    'countries.csv': 'code\nNO',
    'customers.csv': 'id,country\n1,NO',
    'orders.csv': 'id,customer_id\n1,1\n2,1',
  },
});

test('the documented model builds, and without Citus check says that nothing is distributed', async () => {
  expect(await project.cli('build')).toMatchObject({ status: 0 });
  expect(await project.rows('select count(*) from baseview_data.orders')).toEqual([['2']]);
  const stderr = project.database.citus ? '' : expect.stringContaining('has no Citus');
  expect(await project.cli('check')).toMatchObject({ status: 0, stderr });
});

test('a distribution column outside the key is an error', async () => {
  project.write('semantic/model.yml', model.replace('[customer_id, id]', 'id'));
  const stderr = expect.stringContaining('only by a column of its key (id)');
  expect(await project.cli('check')).toMatchObject({ status: 1, stderr });
});
