// The cubes of a project, with the names that they and their members get in the model, and what a reference means.
import { remember } from '../../../query/collections.ts';
import { parseRelationName } from '../../../sql/statement.ts';
import { holes } from '../../../sql/tree.ts';
import { identifier, Names, plainName } from '../../init/naming.ts';
import { type Entry, Unmappable } from '../entry.ts';
import type { Omissions } from '../omissions.ts';
import { type Member, memberNames, readMembers } from './members.ts';
import { type Definition, setting } from './project.ts';
import { type Reference, referencesOf, type SourceOf, withSchemas, withSources } from './sql.ts';

export interface Cube extends Definition {
  readonly table: string;
  /** The relation or the query that gives its rows. */
  readonly source:
    | { readonly from: string; readonly sql?: undefined }
    | { readonly sql: string; readonly from?: undefined };
  readonly members: ReadonlyMap<string, Member>;
}

/** What a reference names: a column or a member of the last cube of a route. */
export interface Target {
  readonly route: readonly Cube[];
  readonly cube: Cube;
  readonly member?: Member;
  /** As in `{orders.created_at.month}`. */
  readonly grain?: string;
}

const OWN_CUBE = ['CUBE', 'TABLE'];
const NAME = '(?:\\w+|"[^"]+")';
const GRAINS = ['second', 'minute', 'hour', 'day', 'week', 'month', 'quarter', 'year'];

export class Cubes {
  readonly all = new Map<string, Cube>();
  readonly tableNames = new Names();
  readonly #definitions: ReadonlyMap<string, Definition>;
  readonly #schema: string;
  readonly #sources = new Map<string, Cube['source'] | null>();

  constructor(definitions: readonly Definition[], schema: string | undefined, omissions: Omissions) {
    this.#definitions = new Map(definitions.map((each) => [each.name, each]));
    this.#schema = schema ?? 'public';
    const dataSources = definitions.map((each) => setting(each, 'data_source').value ?? 'default');
    const served = dataSources.includes('default') ? 'default' : dataSources[0];
    definitions.forEach((definition, index) => {
      omissions.attempt(definition, () => {
        if (dataSources[index] !== served) {
          setting(definition, 'data_source').refuse('it is in another database; load it as a source (docs/sources.md)');
        }
        const source = this.#sourceOf(definition);
        const members = readMembers(definition, this.sourceOf, omissions);
        this.all.set(definition.name, {
          ...definition,
          source,
          table: this.tableNames.take(plainName(definition.name, 'table')),
          members: new Map(members.map((member) => [member.name, member])),
        });
      });
    });
  }

  readonly sourceOf: SourceOf = (name, entry) => {
    const { from, sql } = this.#sourceOf(this.#definitions.get(name) ?? entry.refuse(`there is no cube ${name}`));
    // A line break ends any comment.
    return from ?? (sql.includes('\n') || sql.includes('--') ? `(\n${sql}\n)` : `(${sql})`);
  };

  named(name: string): Cube {
    const cube = this.all.get(name);
    if (!cube) throw new Unmappable(`it needs the cube ${name}, which was not imported`);
    return cube;
  }

  /** `own` is the cube whose SQL holds the reference. */
  target(own: Cube | undefined, { names, column }: Reference): Target {
    const route: Cube[] = [];
    const rest = [...names];
    if (own && OWN_CUBE.includes(rest[0] ?? '')) route.push(own) && rest.shift();
    // A member of the cube before it comes ahead of a cube with the same name.
    const isCube = (name = '') => this.#definitions.has(name) && !route.at(-1)?.members.has(name);
    while (column ? rest.length > 0 : isCube(rest[0]) && (rest.length > 1 || !own?.members.has(rest[0] ?? ''))) {
      route.push(this.named(rest.shift() ?? ''));
    }
    const cube = route.at(-1) ?? own;
    const [name, grain, ...others] = rest;
    if (cube && column) return { route, cube };
    if (!cube || name === undefined || others.length > 0 || (grain !== undefined && !GRAINS.includes(grain))) {
      throw new Unmappable(`{${names.join('.')}} names no member of a cube`);
    }
    return { route, cube, member: memberOf(cube, name), grain };
  }

  /** The column that some SQL of a cube merely names, itself or through a dimension. */
  columnIn(cube: Cube, sql: string, depth = cube.members.size): string | undefined {
    const [only, ...others] = referencesOf(sql);
    if (typeof only !== 'object' || others.length > 0) return undefined;
    const { cube: owner, member, grain } = this.target(cube, only);
    if (owner !== cube || grain) return undefined;
    return member ? (depth > 0 ? this.columnIn(cube, member.sql, depth - 1) : undefined) : only.column?.value;
  }

  targetsIn(own: Cube, sql: string): (Target & Reference)[] {
    return holes(referencesOf(sql)).map((reference) => ({ ...reference, ...this.target(own, reference) }));
  }

  #sourceOf(definition: Definition): Cube['source'] {
    const entry = setting(definition, 'sql', 'sql_table');
    if (this.#sources.get(definition.name) === null) entry.refuse('its SQL reads itself');
    const read = () => {
      this.#sources.set(definition.name, null);
      try {
        return this.#readSource(entry);
      } finally {
        this.#sources.delete(definition.name);
      }
    };
    return remember(this.#sources, definition.name, read) as Cube['source'];
  }

  #readSource(entry: Entry): Cube['source'] {
    const written = withSources(entry, this.sourceOf);
    const sql = withSchemas(entry.key === 'sql_table' ? `select * from ${written}` : written, this.#schema);
    // The first of three names is the database, which can only be this one.
    const [, relation] =
      new RegExp(`^select\\s+\\*\\s+from\\s+(?:${NAME}\\.)?(${NAME}\\.${NAME})$`, 'i').exec(sql) ?? [];
    const { schema = '', name } = (relation && parseRelationName(relation)) || {};
    return name ? { from: `${identifier(schema)}.${identifier(name)}` } : { sql };
  }
}

export function memberOf(cube: Cube, name: string): Member {
  const member = cube.members.get(name);
  if (member) return member;
  const what = `${cube.name}.${name}`;
  throw new Unmappable(
    memberNames(cube).includes(name) ? `it needs ${what}, which was not imported` : `there is no member ${what}`,
  );
}
