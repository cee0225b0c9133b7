// Finds a dbt project's properties, and the relation that each model is built as.
import { existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { globSync } from 'tinyglobby';
import { z } from 'zod';
import { identifier } from '../../init/naming.ts';
import { type Entry, entriesOf, readEntries } from '../entry.ts';

const manifestSchema = z.object({
  nodes: z.record(
    z.string(),
    z.object({
      resource_type: z.string(),
      name: z.string(),
      package_name: z.string().optional(),
      schema: z.string().nullish(),
      alias: z.string().nullish(),
      version: z.union([z.string(), z.number()]).nullish(),
      latest_version: z.union([z.string(), z.number()]).nullish(),
    }),
  ),
  sources: z
    .record(
      z.string(),
      z.object({ source_name: z.string(), name: z.string(), schema: z.string(), identifier: z.string().nullish() }),
    )
    .default({}),
});

const RELATION_KINDS = ['model', 'seed', 'snapshot'];
const PATH_KEYS = { 'model-paths': 'models', 'seed-paths': 'seeds', 'snapshot-paths': 'snapshots' };
const REFERENCE = /^(?:\{\{\s*)?(ref|source)\((.*)\)(?:\s*\}\})?$/s;
const DOCS_BLOCK = /\{%-?\s*docs\s+(\w+)\s*-?%\}(.*?)\{%-?\s*enddocs/gs;

/** What `ref` or `source` names. */
export interface Relation {
  /** Such as `orders`, or `orders_v1` for a version that is not the latest. */
  readonly name: string;
  /** As a table's `from`. */
  readonly from: string;
}

export class Project {
  readonly #documents: readonly Entry[];
  readonly #manifest: ReadonlyMap<string, string>;
  readonly #docs: ReadonlyMap<string, string>;
  readonly #schema: string;
  /** The properties of models, seeds and snapshots, by name. */
  readonly models: ReadonlyMap<string, Entry>;

  private constructor(
    documents: readonly Entry[],
    manifest: ReadonlyMap<string, string>,
    docs: ReadonlyMap<string, string>,
    schema: string,
  ) {
    this.#documents = documents;
    this.#manifest = manifest;
    this.#docs = docs;
    this.#schema = schema;
    const models = this.list('models', 'seeds', 'snapshots').filter(
      (model) => model.at('config', 'materialized').value !== 'ephemeral',
    );
    this.models = new Map(models.map((model) => [nameOf(model), model]));
  }

  /** A folder with no dbt_project.yml is read whole, which suits MetricFlow's own files. */
  static async read(folder: string, schema = 'public'): Promise<Project> {
    const path = join(folder, 'dbt_project.yml');
    const [settings] = existsSync(path) ? entriesOf({ path, text: readFileSync(path, 'utf8') }) : [];
    const pathsUnder = ([key, usual]: [string, string]): string[] =>
      settings?.at(key).exists
        ? settings
            .at(key)
            .items()
            .map((each) => join(folder, each.text()))
        : [join(folder, usual)];
    const folders = settings ? [...new Set(Object.entries(PATH_KEYS).flatMap(pathsUnder))] : [folder];
    const outermost = folders.filter(
      (inner) => !folders.some((outer) => outer !== inner && !relative(outer, inner).startsWith('..')),
    );
    const documents = (await Promise.all(outermost.map(readEntries))).flat();
    const manifest = join(folder, settings?.at('target-path').optionalText() ?? 'target', 'manifest.json');
    return new Project(
      documents,
      readManifest(manifest, settings?.at('name').optionalText()),
      readDocs(folder),
      schema,
    );
  }

  get hasManifest(): boolean {
    return this.#manifest.size > 0;
  }

  /** What is enabled under these top-level keys, in all files. */
  list(...keys: string[]): Entry[] {
    return this.#documents.flatMap((document) => keys.flatMap((key) => document.at(key).items())).filter(isEnabled);
  }

  /** Reads `ref('orders')` or `source('shop', 'orders')`. */
  relationAt(entry: Entry): Relation {
    const [, kind, inside = ''] =
      REFERENCE.exec(entry.text()) ?? entry.refuse('it names its table without ref() or source()');
    const [positional = '', version] = inside.split(/,\s*v(?:ersion)?\s*=/);
    const names = [...positional.matchAll(/(['"])(.+?)\1/g)].map(([, , name = '']) => name);
    const name = names.at(-1) ?? entry.refuse('it names no table');
    return kind === 'ref'
      ? this.relationOf(name, version?.replace(/['"\s]/g, ''))
      : this.#sourceOf(names[0] ?? '', name, entry);
  }

  relationOf(model: string, wanted?: string): Relation {
    const properties = this.models.get(model);
    const versions =
      properties
        ?.at('versions')
        .items()
        .map((each) => each.at('v').text()) ?? [];
    const latest =
      properties?.at('latest_version').optionalText() ?? versions.sort((a, b) => Number(a) - Number(b)).at(-1);
    const version = wanted ?? latest;
    const versioned = version === undefined ? model : `${model}_v${version}`;
    const alias = properties?.at('config', 'alias').optionalText() ?? versioned;
    // This is how dbt names a custom schema, unless the project overrides that; then only the manifest knows.
    const schema = [this.#schema, properties?.at('config', 'schema').optionalText() ?? []].flat().join('_');
    return {
      name: version === latest ? model : versioned,
      from: this.#manifest.get(versioned) ?? qualified(schema, alias),
    };
  }

  /** MetricFlow's own files name a relation outright, with a placeholder for the schema. */
  nodeRelation(entry: Entry): Relation {
    const [schema, name] = [entry.at('schema_name').text(), entry.at('alias').text()];
    return { name, from: qualified(schema.startsWith('$') ? this.#schema : schema, name) };
  }

  /** A description or label with its `doc()` blocks filled in. Other Jinja makes it useless, so it is dropped. */
  prose(entry: Entry): string | undefined {
    const written = typeof entry.value === 'object' ? undefined : entry.optionalText();
    const filled = written?.replace(
      /\{\{\s*doc\(.*?['"](\w+)['"]\s*\)\s*\}\}/g,
      (call, name) => this.#docs.get(name) ?? call,
    );
    return filled && !/\{[{%]/.test(filled) ? filled.trim() || undefined : undefined;
  }

  #sourceOf(sourceName: string, name: string, reference: Entry): Relation {
    const source = this.list('sources').find((each) => nameOf(each) === sourceName);
    const table = source
      ?.at('tables')
      .items()
      .find((each) => nameOf(each) === name);
    const written =
      table &&
      qualified(source?.at('schema').optionalText() ?? sourceName, table.at('identifier').optionalText() ?? name);
    const from =
      this.#manifest.get(`${sourceName}.${name}`) ??
      written ??
      reference.refuse(`there is no source ${sourceName}.${name}`);
    return { name: `${sourceName}_${name}`, from };
  }
}

/** For messages and look-ups. It does not throw. */
export function nameOf(entry: Entry): string {
  const { value } = entry.at('name');
  return typeof value === 'object' || value === undefined ? '(no name)' : String(value);
}

export function isEnabled(entry: Entry): boolean {
  return entry.at('config', 'enabled').or(entry.at('enabled')).value !== false;
}

/** A schema may be a variable of the model, such as `${MARTS}`, which must not be quoted. */
function qualified(schema: string, name: string): string {
  return `${schema.includes('${') ? schema : identifier(schema)}.${identifier(name)}`;
}

/** Each relation by its model's name, with any version, or by `source.table`. The project's own win over its packages'. */
function readManifest(path: string, projectName: string | undefined): Map<string, string> {
  if (!existsSync(path)) return new Map();
  try {
    const { nodes, sources } = manifestSchema.parse(JSON.parse(readFileSync(path, 'utf8')));
    const built = Object.values(nodes).filter(({ resource_type }) => RELATION_KINDS.includes(resource_type));
    built.sort((a, b) => Number(a.package_name === projectName) - Number(b.package_name === projectName));
    const relations = new Map<string, string>();
    for (const { name, schema, alias, version, latest_version } of built) {
      if (!schema) continue;
      const from = qualified(schema, alias ?? name);
      if (version) relations.set(`${name}_v${version}`, from);
      if (String(version ?? '') === String(latest_version ?? '')) relations.set(name, from);
    }
    for (const { source_name, name, schema, identifier: stored } of Object.values(sources)) {
      relations.set(`${source_name}.${name}`, qualified(schema, stored ?? name));
    }
    return relations;
  } catch (error) {
    const reason = error instanceof z.ZodError ? "it is not in the form of dbt's manifest" : (error as Error).message;
    throw new Error(`Cannot read ${path}: ${reason}. Run "dbt parse" to write it again.`);
  }
}

function readDocs(folder: string): Map<string, string> {
  const paths = globSync('**/*.md', {
    cwd: folder,
    absolute: true,
    ignore: ['target', 'dbt_packages', '**/node_modules'],
  });
  const blocks = paths.flatMap((path) => [...readFileSync(path, 'utf8').matchAll(DOCS_BLOCK)]);
  return new Map(blocks.map(([, name = '', text = '']) => [name, text.trim()]));
}
