// Pre-aggregations. A rollup belongs to a view, so each becomes one for every view that has some of its measures.
import { duration } from '../../../model/schema/common.ts';
import { remember } from '../../../query/collections.ts';
import { namedBy } from '../../../sql/statement.ts';
import { identifier, Names, plainName } from '../../init/naming.ts';
import type { Entry } from '../entry.ts';
import type { Omissions, Origin } from '../omissions.ts';
import type { Cube } from './cubes.ts';
import { type Member, typeOf } from './members.ts';
import { listed, nameOf } from './project.ts';
import type { Context, Field, View } from './view.ts';

/** How long Cube keeps a pre-aggregation that has no refresh key. */
const USUAL_STALENESS = '1 hour';

export function writeRollups(views: readonly View[], context: Context, omissions: Omissions): void {
  const { draft, cubes } = context;
  const names = new Names();
  const staleness = new Map<Cube, (string | undefined)[]>();
  for (const cube of cubes.all.values()) {
    for (const entry of listed(cube, 'pre_aggregations')) {
      const origin = { entry, what: `pre-aggregation ${cube.name}.${entry.at('name').value}` };
      omissions.attempt(origin, () => {
        const rollups = views.flatMap((view) => rollupOf(entry, cube, view, context) ?? []);
        if (rollups.length === 0) entry.refuse('no view has any of its measures');
        for (const { rollup, fields } of rollups) {
          draft.set(['rollups', names.take(plainName(`${rollup.view}_${nameOf(entry)}`, 'rollup'))], rollup, origin);
          for (const read of fields.flatMap(({ reads }) => [...reads.cubes]))
            remember(staleness, read, () => []).push(stalenessOf(entry));
        }
      });
    }
  }
  noticeChanges(staleness, context);
}

function rollupOf(
  entry: Entry,
  cube: Cube,
  view: View,
  { cubes }: Context,
): { rollup: { view: string }; fields: Field[] } | undefined {
  if (entry.at('type').exists && !['rollup', 'rollup_join'].includes(typeOf(entry))) {
    entry.at('type').refuse(`the type ${typeOf(entry)} has no counterpart`);
  }
  const fieldsAt = (...lists: Entry[]): Field[] =>
    lists
      .flatMap((list) => list.items())
      .flatMap((item) => {
        const { member } = cubes.target(cube, { names: item.text().split('.') });
        return view.fieldFor(member as Member) ?? [];
      });
  const [dated = entry, other] = entry.at('time_dimensions').items();
  other?.refuse('a rollup has only one time');
  const [time] = fieldsAt(dated.at('time_dimension').or(dated.at('dimension')));
  const [measures, dimensions] = [
    fieldsAt(entry.at('measures')),
    fieldsAt(entry.at('dimensions'), entry.at('segments')),
  ];
  if (measures.length === 0) return undefined;
  const rollup = {
    view: view.name,
    dimensions: dimensions.length > 0 ? dimensions.map(({ name }) => name) : undefined,
    time: time && { field: time.name, grain: dated.at('granularity').text() },
    measures: measures.map(({ name }) => name),
  };
  return { rollup, fields: [...measures, ...dimensions, ...(time ? [time] : [])] };
}

/** Gives nothing for a key that asks the database whether anything has changed. */
function stalenessOf(entry: Entry): string | undefined {
  const key = entry.at('refresh_key');
  if (key.at('sql').exists) return undefined;
  const every = key.at('every').optionalText();
  return every && duration.safeParse(every).success ? every : USUAL_STALENESS;
}

/** Each relation under a rollup must say how its changes are noticed. The strictest refresh key over it decides. */
function noticeChanges(byCube: ReadonlyMap<Cube, readonly (string | undefined)[]>, { draft, cubes }: Context): void {
  const byRelation = new Map<string, { origin: Origin; name: string; limits: (string | undefined)[] }>();
  for (const [cube, limits] of byCube) {
    const { from, sql } = cube.source;
    const relations =
      from === undefined
        ? namedBy(sql).relations.map(
            ({ schema = '', name }) => [`${identifier(schema)}.${identifier(name)}`, name] as const,
          )
        : [[from, cube.table] as const];
    for (const [relation, name] of relations)
      remember(byRelation, relation, () => ({ origin: cube, name, limits: [] })).limits.push(...limits);
  }
  for (const [from, { origin, name, limits }] of byRelation) {
    const tables = [...cubes.all.values()]
      .filter(({ source, table }) => source.from === from && draft.has(['tables', table]))
      .map(({ table }) => table);
    if (tables.length === 0) {
      tables.push(cubes.tableNames.take(plainName(name, 'table'), `${plainName(name, 'table')}_source`));
      draft.set(['tables', ...tables], { from }, origin);
    }
    const [shortest] = limits.includes(undefined)
      ? []
      : limits.toSorted((a, b) => duration.parse(a) - duration.parse(b));
    for (const table of tables)
      draft.set(['tables', table, shortest ? 'max_staleness' : 'track_changes'], shortest ?? true, origin);
  }
}
