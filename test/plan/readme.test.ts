import { createProject, docExamples, serve } from '../support/index.ts';
import { expectRowsOf } from './same-rows.ts';
import { ITEMS, ORDERS, STORE } from './store.ts';

const [[model], [query]] = ['yaml', 'graphql'].map((language) => docExamples('README.md', language));
const project = await createProject({ sql: STORE, model: model.code });
const server = await serve(project);

test("the README's model answers its query for its profile", async () => {
  const within = (quarter) => `region = 'EMEA' and date_trunc('quarter', ordered_at) = ${quarter}`;
  const revenue = (quarter) => `(select coalesce(sum(amount), 0) from ${ITEMS} where ${within(quarter)})`;
  await expectRowsOf(
    project,
    await server.rows(query.code, { as: { profiles: 'regional', regions: ['EMEA'] } }),
    `select q::date, (select count(*) from ${ORDERS} where ${within('q')}), ${revenue('q')}, ${revenue("q - interval '1 year'")}
      from generate_series(timestamptz '2024-01-01', '2024-10-01', '3 months') q order by 1`,
  );
});
