// Finds a dbt project's properties, and the relation that each model is built as.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { globSync } from 'tinyglobby';
import { z } from 'zod';
import { identifier } from '../../init/naming.ts';
import { type Entry, entriesOf, readEntries } from '../entry.ts';
import { type Config, configAt, foldersOf, readSourceFiles, type SourceFile } from './source-files.ts';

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
const SEMANTIC_KEYS = ['semantic_models', 'metrics', 'saved_queries'];
const REFERENCE = /^(?:\{\{\s*)?(ref|source)\((.*)\)(?:\s*\}\})?$/s;
const DOCS_BLOCK = /\{%-?\s*docs\s+(\w+)\s*-?%\}(.*?)\{%-?\s*enddocs/gs;

/** What `ref` or `source` names. */
export interface Relation {
  /** Such as `orders`, or `orders_v1` for a version that is not the latest. */
  readonly name: string;
  /** As a table's `from`. */
  readonly from: string;
}

/** Where to look for the relations. */
export interface Target {
  /** `--schema`. */
  readonly schema: string | undefined;
  /** Whether the database has a relation, which is given as a table's `from`. */
  has(from: string): boolean;
}

interface Contents {
  readonly documents: readonly Entry[];
  readonly files: ReadonlyMap<string, SourceFile>;
  readonly manifest: ReadonlyMap<string, string>;
  readonly docs: ReadonlyMap<string, string>;
}

export class Project {
  readonly #documents: Contents['documents'];
  readonly #files: Contents['files'];
  readonly #manifest: Contents['manifest'];
  readonly #docs: Contents['docs'];
  readonly #target: Target;
  /** The properties of models, seeds and snapshots, by name. */
  readonly models: ReadonlyMap<string, Entry>;

  private constructor({ documents, files, manifest, docs }: Contents, target: Target) {
    this.#documents = documents;
    this.#files = files;
    this.#manifest = manifest;
    this.#docs = docs;
    this.#target = target;
    const models = this.list('models', 'seeds', 'snapshots').map((model) => [nameOf(model), model] as const);
    this.models = new Map(models.filter(([name, model]) => isBuilt(this.#configOf(name, model))));
  }

  /** A folder with no dbt_project.yml is read whole, which suits MetricFlow's own files. */
  static async read(folder: string, target: Target): Promise<Project> {
    const settings = readSettings(folder);
    const documents = settings
      ? [...(await readPackages(folder, settings)), ...(await readProperties(folder, settings))]
      : await readEntries(folder);
    const manifest = join(folder, settings?.at('target-path').optionalText() ?? 'target', 'manifest.json');
    const contents = {
      documents,
      files: settings ? readSourceFiles(folder, settings) : new Map(),
      manifest: readManifest(manifest, settings?.at('name').optionalText()),
      docs: readDocs(folder),
    };
    return new Project(contents, target);
  }

  /** The models that have no properties, and that the database has. */
  undocumented(): [Entry, Relation][] {
    const listed = new Set(this.list('models', 'seeds', 'snapshots').map(nameOf));
    return [...this.#files]
      .filter(([name]) => !listed.has(name) && isBuilt(this.#configOf(name)))
      .map(([name, { entry }]): [Entry, Relation] => [entry, this.relationOf(name)])
      .filter(([, { from }]) => this.#target.has(from));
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
    const { alias = versioned, schema: custom } = this.#configOf(model, properties);
    const built = this.#manifest.get(versioned);
    // dbt joins a custom schema to the target's, unless the project overrides that; then `--schema` must be the whole name.
    const schemas =
      built && !this.#target.schema ? [] : [custom ? `${this.#schema}_${custom}` : [], this.#schema].flat();
    const places = [built ?? [], schemas.map((schema) => qualified(schema, alias))].flat();
    return {
      name: version === latest ? model : versioned,
      from: places.find((from) => this.#target.has(from)) ?? (places[0] as string),
    };
  }

  get #schema(): string {
    return this.#target.schema ?? 'public';
  }

  #configOf(model: string, properties?: Entry): Config {
    const file = this.#files.get(model);
    return { ...file?.inherited, ...(properties && configAt(properties.at('config'))), ...file?.own };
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

function isBuilt({ materialized, enabled }: Config): boolean {
  return materialized !== 'ephemeral' && enabled !== 'false';
}

function readSettings(folder: string): Entry | undefined {
  const path = join(folder, 'dbt_project.yml');
  return existsSync(path) ? entriesOf({ path, text: readFileSync(path, 'utf8') })[0] : undefined;
}

async function readProperties(root: string, settings: Entry): Promise<Entry[]> {
  const folders = [...new Set(foldersOf(root, settings).map(([, folder]) => folder))];
  const outermost = folders.filter(
    (inner) => !folders.some((outer) => outer !== inner && !relative(outer, inner).startsWith('..')),
  );
  return (await Promise.all(outermost.map(readEntries))).flat();
}

/** The metrics of installed packages are the project's too. Their other models are only steps on the way. */
async function readPackages(root: string, settings: Entry): Promise<Entry[]> {
  const home = join(root, settings.at('packages-install-path').optionalText() ?? 'dbt_packages');
  const packages = globSync('*/dbt_project.yml', { cwd: home })
    .map((path) => join(home, dirname(path)))
    .sort();
  const documents = packages.map((folder) => {
    const own = readSettings(folder);
    return own ? readProperties(folder, own) : [];
  });
  const isSemantic = (document: Entry): boolean =>
    SEMANTIC_KEYS.some((key) => document.at(key).exists) ||
    document
      .at('models')
      .items()
      .some((model) => model.at('semantic_model').exists);
  return (await Promise.all(documents)).flat().filter(isSemantic);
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
