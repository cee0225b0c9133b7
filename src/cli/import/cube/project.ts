// The files of a Cube project, and the cubes and views that they define.
import { readdir, readFile } from 'node:fs/promises';
import { join, sep } from 'node:path';
import type { ModelFile } from '../../../model/model.ts';
import { type Entry, entriesOf, readYamlFiles, wholeFile } from '../entry.ts';
import type { Omissions, Origin } from '../omissions.ts';

/** A cube or a view. */
export interface Definition extends Origin {
  readonly name: string;
  /** Its own entry, then that of what it extends, and so on. */
  readonly layers: readonly Entry[];
}

export interface CubeProject {
  readonly cubes: readonly Definition[];
  readonly views: readonly Definition[];
  /** Where the project's configuration rewrites queries, which may hide rows that no policy does. */
  readonly queryRewrite: Entry | undefined;
}

const CONFIGURATION = ['cube.js', 'cube.py'];
/** Where Cube looks for the model, in its present and its earlier releases. */
const MODEL_FOLDERS = ['model', 'schema'];

export async function readProject(folder: string, omissions: Omissions): Promise<CubeProject> {
  const present = await readdir(folder);
  const inner = MODEL_FOLDERS.find((name) => present.includes(name));
  const modelFolder = join(folder, inner ?? '');
  const documents = (await readYamlFiles(modelFolder)).flatMap((file) => documentsOf(file, omissions));
  await listCode(modelFolder, omissions);
  const section = (kind: string) =>
    definitions(
      kind,
      documents.flatMap((document) => document.at(`${kind}s`).items()),
      omissions,
    );
  return {
    cubes: section('cube'),
    views: section('view'),
    queryRewrite: await findQueryRewrite(inner ? [folder] : [folder, join(folder, '..')]),
  };
}

/** Jinja that only fills in a value is refused with that value. Jinja that writes YAML takes its whole file along. */
function documentsOf({ path, text }: ModelFile, omissions: Omissions): Entry[] {
  // Jinja's comments go, and their lines stay.
  const file = { path, text: text.replace(/\{#.*?#\}/gs, (comment) => comment.replace(/.+/g, '')) };
  const writesYaml = /\{[%#]|^ *\{\{|(?:^ *(?:- )?\w+:|^ *-) +\{\{.*\}\} *\S/m.exec(file.text);
  if (!writesYaml) return entriesOf(file, snakeCase);
  omissions.add(
    { entry: wholeFile(path, file.text, writesYaml.index), what: 'the file' },
    'it is a Jinja template, which only Cube can fill in',
  );
  return [];
}

/** Cube takes each key, and each type or operator, in camel case too. */
export function snakeCase(word: string): string {
  return word.replace(/(?<=[a-z])[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

async function listCode(folder: string, omissions: Omissions): Promise<void> {
  for (const path of await readdir(folder, { recursive: true })) {
    const isSkipped = path.split(sep).some((part) => part === 'node_modules' || part.startsWith('.'));
    if (isSkipped || !/\.(js|ya?ml\.jinja)$/.test(path) || CONFIGURATION.includes(path)) continue;
    omissions.add({ entry: wholeFile(join(folder, path)), what: 'the file' }, 'it is code, and only YAML is read');
  }
}

async function findQueryRewrite(folders: readonly string[]): Promise<Entry | undefined> {
  for (const folder of folders) {
    for (const name of (await readdir(folder)).filter((each) => CONFIGURATION.includes(each))) {
      const path = join(folder, name);
      const code = (await readFile(path, 'utf8')).replace(/^[ \t]*(\/\/|#).*/gm, '');
      const offset = code.search(/query_?(rewrite|transformer)/i);
      if (offset >= 0) return wholeFile(path, code, offset);
    }
  }
  return undefined;
}

function definitions(kind: string, entries: readonly Entry[], omissions: Omissions): Definition[] {
  const byName = new Map<string, Entry>();
  for (const entry of entries) {
    const name = omissions.attempt({ entry, what: `a ${kind}` }, () => nameOf(entry));
    const namesake = name && byName.get(name);
    if (namesake) throw new Error(`${entry.place}: The ${kind} ${name} is also defined at ${namesake.place}.`);
    if (name) byName.set(name, entry);
  }
  return [...byName].flatMap(([name, entry]) => {
    const origin = { entry, what: `${kind} ${name}` };
    return omissions.attempt(origin, () => ({ ...origin, name, layers: layersOf(entry, byName) })) ?? [];
  });
}

function layersOf(entry: Entry, byName: ReadonlyMap<string, Entry>): Entry[] {
  const layers = [entry];
  for (let link = entry.at('extends'); link.exists; ) {
    const parent = byName.get(link.text()) ?? link.refuse(`it extends ${link.text()}, which was not imported`);
    if (layers.includes(parent)) link.refuse('it extends itself');
    layers.push(parent);
    link = parent.at('extends');
  }
  return layers;
}

export function nameOf(entry: Entry): string {
  const name = entry.at('name').text();
  return /^[A-Za-z_]\w*$/.test(name) ? name : entry.at('name').refuse(`"${name}" is not a name`);
}

/** The first of these keys that the definition has, or else that it inherits. */
export function setting({ entry, layers }: Definition, ...keys: [string, ...string[]]): Entry {
  const given = layers.flatMap((layer) => keys.map((key) => layer.at(key)));
  return given.find((each) => each.exists) ?? entry.at(keys[0]);
}

/** The items of a list, after those that it inherits. One with the name of an inherited item takes its place. */
export function listed({ layers }: Definition, key: string): Entry[] {
  const items = layers.toReversed().flatMap((layer) => layer.at(key).items());
  return [...new Map(items.map((item) => [item.at('name').value ?? item, item])).values()];
}

/** Whether callers may ask for it. `shown` is the older word. */
export function isPublic(entry: Entry, byDefault = true): boolean {
  if (!entry.exists) return byDefault;
  return typeof entry.value === 'boolean' ? entry.value : entry.refuse('only Cube can tell for whom it is public');
}
