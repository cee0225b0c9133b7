import type { Draft } from '../draft.ts';
import type { Entry } from '../entry.ts';
import { type Call, filtersAt, readCall } from './filters.ts';
import type { Metrics } from './metrics.ts';
import { nameOf } from './project.ts';
import type { Reading } from './semantic-models.ts';
import { type MetricsView, VIEW } from './view.ts';

export function importSavedQueries(
  draft: Draft,
  view: MetricsView,
  metrics: Metrics,
  { project, omissions }: Reading,
): void {
  for (const entry of project.list('saved_queries', 'saved_query')) {
    const origin = { entry, what: `saved query ${nameOf(entry)}`, name: nameOf(entry) };
    omissions.attempt(origin, () => {
      const [label, description] = ['label', 'description'].map((key) => project.prose(entry.at(key)));
      const asked = entry.at('query_params');
      asked.refuseKeysOtherThan(['metrics', 'group_by', 'where', 'order_by', 'limit']);
      const measures = asked
        .at('metrics')
        .items()
        .map((metric) => metric.text().toLowerCase());
      const bases = [...new Set(measures.flatMap((name) => metrics.basesOf(name)))];
      const groups = asked.at('group_by').items().map(callAt);
      const aliasOf = ({ name, grain }: Call): string =>
        groups.filter((each) => each.name === name).length > 1 && grain ? `${name}__${grain}` : name;
      const dimensions = groups.map((call) => {
        view.use(call.name, bases);
        return call.grain
          ? { name: call.name, grain: call.grain, alias: aliasOf(call) === call.name ? undefined : aliasOf(call) }
          : call.name;
      });
      const orderBy = asked
        .at('order_by')
        .items()
        .map(callAt)
        .map((call) => ({ alias: aliasOf(call), direction: call.isDescending ? 'desc' : undefined }));
      const where = metrics.where(filtersAt(asked.at('where')), bases, origin);
      const query = {
        view: VIEW,
        label,
        description,
        fields: [...dimensions, ...measures],
        where,
        orderBy: orderBy.length ? orderBy : undefined,
        limit: asked.at('limit').value,
      };
      draft.set(['queries', entry.at('name').text()], query, origin);
      for (const each of entry.at('exports').items()) {
        omissions.add(
          { entry: each, what: `export ${nameOf(each)}` },
          'to store a query, write a table with "query" (docs/pipeline.md)',
        );
      }
    });
  }
}

function callAt(entry: Entry): Call {
  const call = readCall(entry.text(), entry);
  return call.part === undefined ? call : entry.refuse('it groups or sorts by a part of a date');
}
