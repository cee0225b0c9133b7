// Imports a dbt project: its models as tables, and its metrics as the view `metrics`.
import { RESERVED_FIELDS, RESERVED_VIEWS } from '../../../bind/views/api-names.ts';
import { uniqueBy } from '../../../query/collections.ts';
import { identifier, Names, plainName } from '../../init/naming.ts';
import type { Draft } from '../draft.ts';
import type { Import } from '../importer.ts';
import type { Origin } from '../omissions.ts';
import { settle } from '../settle.ts';
import { columnName, testedKey, testedReferences } from './data-tests.ts';
import { readMetrics } from './definitions.ts';
import { differencesOf } from './differences.ts';
import { Joins, type Node } from './joins.ts';
import { Metrics } from './metrics.ts';
import { describe, probed, relationsIn } from './probe.ts';
import { nameOf, Project, type Relation } from './project.ts';
import { importSavedQueries } from './saved-queries.ts';
import { type Dimension, type Reading, readSemanticModels, type SemanticModel } from './semantic-models.ts';
import { isFiner } from './sql.ts';
import { type Properties, Table } from './tables.ts';
import { MetricsView } from './view.ts';

export async function importDbt(job: Import): Promise<string[]> {
  const { folder, schema, draft, omissions } = job;
  const reading = { project: await Project.read(folder, { schema, has: await relationsIn(job.database) }), omissions };
  const names = new Names();
  const tables = await importTables(job, reading, names);
  const joins = new Joins(draft, names, tables, usualTime);
  for (const table of tables) importMeasures(table, draft, reading);
  listCustomGrains(reading);
  const written = readMetrics(reading.project);
  const view = new MetricsView(draft, joins, names, written.keys());
  const metrics = new Metrics(view, written, reading);
  importSavedQueries(draft, view, metrics, reading);
  view.write(omissions);
  if (metrics.imported.length === 0) for (const node of joins.nodes.values()) addPlainView(draft, node);
  await settle(draft, omissions, job.database);
  return differencesOf(metrics.imported, tables);
}

async function importTables({ database, draft }: Import, reading: Reading, names: Names): Promise<Table[]> {
  const { project, omissions } = reading;
  const properties = new Map<string, Properties>();
  const plain: SemanticModel[] = [];
  const addPlain = (origin: Origin, relation: Relation) =>
    plain.push({ ...origin, name: relation.name, relation, entities: [], dimensions: [], measures: [] });
  for (const [name, entry] of project.models) {
    const origin = { entry, what: `model ${name}` };
    omissions.attempt(origin, () => {
      const relation = project.relationOf(entry.at('name').text());
      const columns = new Map(
        entry
          .at('columns')
          .items()
          .map((column) => [columnName(column), project.prose(column.at('description'))]),
      );
      properties.set(relation.from, {
        description: project.prose(entry.at('description')),
        key: testedKey(entry),
        references: testedReferences(entry, reading),
        columns,
      });
      addPlain(origin, relation);
    });
  }
  for (const reference of [...properties.values()].flatMap(({ references }) => references))
    addPlain(reference, reference.parent);
  for (const [entry, relation] of project.undocumented()) addPlain({ entry, what: `model ${relation.name}` }, relation);
  const semantic = readSemanticModels(reading);
  const others = uniqueBy(plain, ({ relation }) => relation.from).filter(
    ({ relation }) => !semantic.some((model) => model.relation.from === relation.from),
  );
  const tables: Table[] = [];
  for (const written of [...semantic, ...others]) {
    const model = database
      ? await probed(written, database, omissions).catch((error) => omissions.record(written, error))
      : written;
    if (!model) continue;
    const own = properties.get(model.relation.from) ?? { key: [], references: [], columns: new Map() };
    const stored = database && (await describe(database, model.relation));
    const name = names.take(plainName(model.relation.name, 'table'), plainName(model.name, 'table'));
    tables.push(new Table({ draft, names }, name, model, stored ? withinColumns(own, stored) : own));
  }
  if (tables.length === 0 && semantic.length + others.length > 0) {
    const { from } = (semantic[0] ?? (others[0] as SemanticModel)).relation;
    const otherwise = project.hasManifest
      ? "set DATABASE_URL to the database of the manifest's target"
      : 'name their schema with --schema';
    throw new Error(
      `The database has none of the project's tables, such as ${from}. Run "dbt build", or ${otherwise}.`,
    );
  }
  return tables;
}

/** Documentation can outlive a column. */
function withinColumns(properties: Properties, stored: ReadonlyMap<string, unknown>): Properties {
  const key = properties.key.every((column) => stored.has(column)) ? properties.key : [];
  return {
    ...properties,
    key,
    columns: new Map([...stored.keys()].map((column) => [column, properties.columns.get(column)])),
  };
}

/** The time that most of a table's measures are dated by. */
function usualTime({ model: { dimensions, measures } }: Table): Dimension | undefined {
  const uses = ({ name }: Dimension): number => measures.filter(({ time }) => time === name).length;
  return dimensions.filter((dimension) => dimension.grain && uses(dimension) > 0).sort((a, b) => uses(b) - uses(a))[0];
}

function importMeasures(table: Table, draft: Draft, { omissions }: Reading): void {
  const { measures } = table.model;
  for (const measure of measures) omissions.attempt(measure, () => table.measure(measure));
  const time = usualTime(table);
  // Rows that each cover a month cannot be split into days.
  if (time?.grain && isFiner('day', time.grain) && measures.every((measure) => measure.time === time.name)) {
    draft.set(['tables', table.name, 'period', table.formula(time)], time.grain, time);
  }
}

function listCustomGrains({ project, omissions }: Reading): void {
  for (const entry of [...project.models.values()].flatMap((model) =>
    model.at('time_spine', 'custom_granularities').items(),
  )) {
    omissions.add(
      { entry, what: `granularity ${nameOf(entry)}` },
      'declare it under "grains" of a date table (docs/calendars.md)',
    );
  }
}

/** A project with no metrics gets a view of each model, with its own columns and its parents', and a count of its rows. */
function addPlainView(draft: Draft, node: Node): void {
  const { name, table } = node;
  const view = RESERVED_VIEWS.includes(name) ? `${name}_view` : name;
  const names = new Names(RESERVED_FIELDS);
  draft.set(['views', view], { base: name }, table.model);
  const addField = (wish: string, owner: string, field: string): void =>
    draft.set(
      ['views', view, 'fields', names.take(plainName(wish, 'field'))],
      { sql: `${identifier(owner)}.${identifier(field)}` },
      table.model,
    );
  for (const each of [node, ...node.parents]) {
    const columns = [...each.table.properties.columns.keys()].filter(
      (column) => !each.table.model.measures.some((measure) => measure.name === column),
    );
    for (const column of columns) addField(each === node ? column : `${each.name}_${column}`, each.name, column);
  }
  addField('row_count', name, table.rowCount());
}
