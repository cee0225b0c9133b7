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

/** Gives a test of whether the database has a relation. Without a database, none is known to be there. */
export async function relationsIn(database: Database | undefined): Promise<(from: string) => boolean> {
  if (!database) return () => false;
  const rows = await database.sql<{ schema: string; name: string }[]>`
    select nspname as schema, relname as name from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where relkind in ('r', 'p', 'v', 'm', 'f')`;
  const known = new Set(rows.map(({ schema, name }) => quoteName(schema, name)));
  return (from) => known.has(quotedRelation(from));
}

function quotedRelation(from: string): string {
  const { schema, name = from } = parseRelationName(fillVariables(from, process.env)) ?? {};
  return schema ? quoteName(schema, name) : quoteName(name);
}

/** The names and type ids of what is selected. */
export async function describe({ sql }: Database, { from }: Relation, selected = '*'): Promise<Map<string, number>> {
  try {
    const { columns } = await describeStatement(sql, `select ${selected} from ${quotedRelation(from)}`);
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
