// Another tool's YAML, read with the place of each value, so that whatever cannot be mapped can be pointed at.
import { Document, parseAllDocuments } from 'yaml';
import { readModelFiles } from '../../model/files.ts';
import { formatLocation, locateIn } from '../../model/locations.ts';
import { isMapping } from '../../model/merge.ts';
import type { ModelFile, ModelPath, YamlSource } from '../../model/model.ts';

const MAX_ALIAS_EXPANSION = 10_000;

/** Something has no exact counterpart in a model. Its message says why, as a clause that can follow a colon. */
export class Unmappable extends Error {
  /** Where the cause is, if that is more exact than the thing being mapped. */
  readonly entry: Entry | undefined;

  constructor(reason: string, entry?: Entry) {
    super(reason);
    this.entry = entry;
  }
}

interface Source extends YamlSource {
  /** For a tool that takes a key in several spellings, the one by which the importer asks for it. */
  readonly usualSpelling?: (key: string) => string;
  /** The one place that stands for a file that is not read as YAML. */
  readonly offset?: number;
}

/** A value in a YAML file, or the absence of one. A reader that finds another kind of value throws `Unmappable`. */
export class Entry {
  readonly value: unknown;
  readonly #source: Source;
  readonly #path: ModelPath;

  constructor(value: unknown, source: Source, path: ModelPath = []) {
    this.value = value ?? undefined;
    this.#source = source;
    this.#path = path;
  }

  get exists(): boolean {
    return this.value !== undefined;
  }

  /** `file:line:column`. */
  get place(): string {
    const { file, offset } = this.#source;
    return formatLocation(offset === undefined ? locateIn(this.#source, this.#path, 'key') : { file, offset });
  }

  /** The value under these keys, one inside the other. */
  at(...keys: string[]): Entry {
    return keys.reduce<Entry>((entry, key) => {
      const pairs = isMapping(entry.value) ? Object.entries(entry.value) : [];
      const [written = key, value] = pairs.find(([each]) => this.#spelled(each) === key) ?? [];
      return new Entry(value, this.#source, [...entry.#path, written]);
    }, this);
  }

  /** Itself, or else another spelling of the same thing. */
  or(other: Entry): Entry {
    return this.exists || !other.exists ? this : other;
  }

  keys(): string[] {
    return isMapping(this.value) ? Object.keys(this.value).map((key) => this.#spelled(key)) : [];
  }

  /** One value serves as a list of one, and none as an empty list. */
  items(): Entry[] {
    if (!Array.isArray(this.value)) return this.exists ? [this] : [];
    return this.value.map((item, index) => new Entry(item, this.#source, [...this.#path, index]));
  }

  optionalText(): string | undefined {
    // To YAML, `{{ name }}` without quotes is a map whose key is a map.
    if (this.keys()[0]?.startsWith('{')) this.refuse(`"${this.key}" holds Jinja, which the import cannot fill in`);
    if (typeof this.value === 'object') this.refuse(`"${this.key}" is not text`);
    return this.exists ? String(this.value) : undefined;
  }

  text(): string {
    return this.optionalText()?.trim() || this.refuse(`"${this.key}" is missing`);
  }

  /** For a key that may change the meaning in a way that the importer does not know. */
  refuseKeysOtherThan(known: readonly string[]): void {
    const other = this.keys().find((key) => !known.includes(key) && this.at(key).exists);
    if (other) this.at(other).refuse(`"${other}" has no counterpart`);
  }

  refuse(reason: string): never {
    throw new Unmappable(reason, this);
  }

  get key(): string {
    return this.#spelled(String(this.#path.findLast((key) => typeof key === 'string')));
  }

  #spelled(key: string): string {
    return this.#source.usualSpelling?.(key) ?? key;
  }

  /** Another value that stands in the same place. */
  withValue(value: unknown): Entry {
    return new Entry(value, this.#source, this.#path);
  }
}

/** For pointing at a file that is not read as YAML, or at the place in its text that is the reason. */
export function wholeFile(path: string, text = '', offset = 0): Entry {
  return new Entry(undefined, { file: { path, text }, document: new Document(), offset });
}

/** Every document in the folder's YAML files. */
export async function readEntries(folder: string): Promise<Entry[]> {
  return (await readYamlFiles(folder)).flatMap((file) => entriesOf(file));
}

/** A file that cannot be read is an error: it may restrict what others define. */
export async function readYamlFiles(folder: string): Promise<ModelFile[]> {
  const { files, problems } = await readModelFiles(folder);
  const unread = problems.find(({ location }) => location?.file.path !== folder);
  if (unread) throw new Error(`${unread.location?.file.path}: ${unread.message}`);
  return files;
}

export function entriesOf(file: ModelFile, usualSpelling?: Source['usualSpelling']): Entry[] {
  const options = { merge: true, prettyErrors: false, uniqueKeys: false, logLevel: 'error' } as const;
  return parseAllDocuments(file.text, options).map((document) => {
    const [error] = document.errors;
    if (error)
      throw new Error(`${formatLocation({ file, offset: error.pos[0] })}: This is not valid YAML: ${error.message}`);
    try {
      return new Entry(document.toJS({ maxAliasCount: MAX_ALIAS_EXPANSION }), { file, document, usualSpelling });
    } catch (cause) {
      throw new Error(`${file.path}: Cannot read this YAML: ${(cause as Error).message}`);
    }
  });
}
