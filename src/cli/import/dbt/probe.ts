// Asks Postgres about each relation and expression, without running any. A project may have been written for another
// warehouse, or be built only in part, and one bad expression must not take the fields that it shares with others.
import { PostgresError } from 'postgres';
import type { Database } from '../../../db/database.ts';
import { describeStatement } from '../../../db/send.ts';
import { fillVariables } from '../../../model/variables.ts';
import { TYPES } from '../../../query/data-type.ts';
import { quoteName } from '../../../sql/print.ts';
import { parseRelationName } from '../../../sql/statement.ts';
import { Unmappable } from '../entry.ts';
import type { Omissions } from '../omissions.ts';
import type { Relation } from './project.ts';
import { type Dimension, type Element, requireJoinTimes, type SemanticModel } from './semantic-models.ts';

/** The names and type ids of what is selected. */
export async function describe({ sql }: Database, { from }: Relation, selected = '*'): Promise<Map<string, number>> {
  const { schema, name = from } = parseRelationName(fillVariables(from, process.env)) ?? {};
  try {
    const { columns } = await describeStatement(
      sql,
      `select ${selected} from ${schema ? quoteName(schema, name) : quoteName(name)}`,
    );
    return new Map(columns.map((column) => [column.name, column.type]));
  } catch (error) {
    throw error instanceof PostgresError ? new Unmappable(error.message) : error;
  }
}

/** The model with only what Postgres accepts. A date is not cut to its day, as it is one already. */
export async function probed(model: SemanticModel, database: Database, omissions: Omissions): Promise<SemanticModel> {
  const typeOf = async (sql: string) => [...(await describe(database, model.relation, sql)).values()][0];
  const accepted = async <Each extends Element>(
    elements: readonly Each[],
    probe: (element: Each) => Promise<Each>,
  ): Promise<Each[]> => {
    const outcomes = await Promise.all(
      elements.map((element) => probe(element).catch((error) => omissions.record(element, error))),
    );
    return outcomes.filter((outcome) => outcome !== undefined) as Each[];
  };
  const probeDimension = async (dimension: Dimension): Promise<Dimension> => {
    await typeOf(dimension.sql);
    const isDay = dimension.grain === 'day' && (await typeOf(dimension.stored)) === TYPES.date.oid;
    return isDay ? { ...dimension, sql: dimension.stored } : dimension;
  };
  await describe(database, model.relation);
  const dimensions = await accepted(model.dimensions, probeDimension);
  requireJoinTimes(
    dimensions,
    model.dimensions.map(({ entry }) => entry),
  );
  return {
    ...model,
    dimensions,
    entities: await accepted(model.entities, (entity) => typeOf(entity.sql).then(() => entity)),
    measures: await accepted(model.measures, (measure) => typeOf(measure.aggregate(measure.sql)).then(() => measure)),
  };
}
