import type { Draft } from '../draft.ts';
import type { Entry } from '../entry.ts';
import { METRIC_TIME } from './dimensions.ts';
import { type Call, filtersAt, readCall } from './filters.ts';
import type { Metrics } from './metrics.ts';
import { nameOf } from './project.ts';
import type { Reading } from './semantic-models.ts';
import { GRAINS, isFiner } from './sql.ts';
import { type MetricsView, VIEW } from './view.ts';

const PARTS: Readonly<Record<string, string>> = {
  year: 'year',
  quarter: 'quarter',
  month: 'month',
  day: 'day_of_month',
  dow: 'day_of_week',
};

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
      const callAt = (each: Entry): Call => {
        const call = readCall(each.text(), each);
        if (call.groupBy || measures.includes(call.name)) return call;
        const own = view.use(call.name, bases).map(({ element }) => ('grain' in element ? element.grain : undefined));
        if (call.name === METRIC_TIME && measures.length === 0) own.fill('day');
        const usual = call.name === METRIC_TIME ? measures.map((name) => metrics.usualGrainOf(name) ?? 'day') : [];
        return call.part
          ? { ...call, grain: undefined }
          : { ...call, grain: call.grain ?? coarsest([...own, ...usual]) };
      };
      const groups = asked.at('group_by').items().map(callAt);
      const aliasOf = ({ name, grain, part }: Call): string => {
        if (part) return `${name}__extract_${part}`;
        return groups.filter((each) => each.name === name).length > 1 && grain ? `${name}__${grain}` : name;
      };
      const dimensions = groups.map((call) => {
        const { name, grain, part } = call;
        if (!grain && !part) return name;
        const alias = aliasOf(call) === name ? undefined : aliasOf(call);
        return {
          name,
          grain,
          part: part && (PARTS[part] ?? entry.refuse(`the date part "${part}" has no counterpart`)),
          alias,
        };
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

/** A time with no grain is grouped by the coarsest that its measures have. One finer than a minute is cut to it already. */
function coarsest(grains: readonly (string | undefined)[]): string | undefined {
  const grain = GRAINS.findLast((each) => grains.includes(each));
  return grain && !isFiner(grain, 'minute') ? grain : undefined;
}
