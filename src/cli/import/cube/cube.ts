// Imports a Cube project: its cubes as tables, its views and public cubes as views, and its policies as profiles.
import type { Generation } from '../../../bind/generation.ts';
import { isTimeKind } from '../../../query/data-type.ts';
import type { Import } from '../importer.ts';
import { settle } from '../settle.ts';
import { Cubes } from './cubes.ts';
import { differencesOf } from './differences.ts';
import { writeJoins } from './joins.ts';
import { typeOf } from './members.ts';
import { writeProfiles } from './profiles.ts';
import { readProject } from './project.ts';
import { writeRollups } from './rollups.ts';
import { Routes } from './routes.ts';
import { Tables } from './tables.ts';
import type { View } from './view.ts';
import { viewOf, viewOfCube } from './views.ts';

export async function importCube({ folder, schema, database, draft, omissions }: Import): Promise<string[]> {
  const project = await readProject(folder, omissions);
  const cubes = new Cubes(project.cubes, schema, omissions);
  const routes = new Routes(cubes, omissions);
  const context = { draft, cubes, routes, tables: new Tables(draft, cubes, routes) };
  writeJoins({ ...context, omissions });
  for (const cube of cubes.all.values()) context.tables.write(cube, omissions);
  const drafted = [
    ...project.views.map((view) => omissions.attempt(view, () => viewOf(view, context, omissions))),
    ...[...cubes.all.values()].map((cube) => omissions.attempt(cube, () => viewOfCube(cube, context, omissions))),
  ];
  // Profiles and rollups name fields, so they are written once it is known which of those the database accepts.
  const generation = await settle(draft, omissions, database);
  const views = drafted.filter((view) => view !== undefined).filter(({ name }) => draft.has(['views', name]));
  for (const view of views) {
    for (const name of view.fields.keys())
      if (!draft.has(['views', view.name, 'fields', name])) view.fields.delete(name);
  }
  writeRollups(views, context, omissions);
  const { queryRewrite } = project;
  if (queryRewrite) {
    const reason =
      'it is code that may hide rows, so no access policy was imported either. Import a copy without it, and add its rules to the profiles';
    omissions.add({ entry: queryRewrite, what: 'query_rewrite' }, reason);
  }
  const profiles = queryRewrite ? new Map() : writeProfiles(views, context, omissions);
  if (generation) for (const view of views) castTimes(view, generation);
  await settle(draft, omissions, database);
  return differencesOf(draft, cubes, views, profiles);
}

/** Cube casts a dimension of the type `time`, so it may be text. */
function castTimes(view: View, { views }: Generation): void {
  for (const { name, kind, placed, config } of view.fields.values()) {
    const bound = views.get(view.name)?.fields.get(name);
    const isText = kind === 'dimension' && bound && !isTimeKind(bound.type.kind);
    if (isText && placed && typeOf(placed.member.entry) === 'time') config.sql = `${config.sql}::timestamptz`;
  }
}
