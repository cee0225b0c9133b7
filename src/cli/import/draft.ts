// The model that an import is writing. It remembers where each part came from, and prints itself as a person would write it.
import { Document, isMap, type Node, visit, type YAMLMap, type YAMLSeq } from 'yaml';
import type { ModelFile, ModelPath } from '../../model/model.ts';
import { remember } from '../../query/collections.ts';
import { plainName } from '../init/naming.ts';
import type { Origin } from './omissions.ts';

type Tree = Map<string, unknown>;

interface Removal {
  readonly path: readonly string[];
  readonly origin: Origin | undefined;
}

const WIDTH = 120;
/** Sections with a file for each entry. The others have one file each. */
const FOLDERS = ['tables', 'views'];
/** The order of an entry's keys. Any other comes after these. */
const KEY_ORDER =
  'from sql of base view label description key valid period max_staleness track_changes time filter joins has_many dimensions measures include fields'.split(
    ' ',
  );
/** The keys whose value can stand for a whole map that has no other. */
const SHORT_FORMS: Readonly<Record<string, string>> = {
  aliases: 'of',
  joins: 'by',
  dimensions: 'sql',
  measures: 'sql',
  fields: 'sql',
  hierarchies: 'levels',
};
/** The keys whose parts are printed as a list of their names. */
const LISTS = ['has_many'];

export class Draft {
  readonly #root: Tree = new Map();
  readonly #origins = new Map<string, Origin>();

  /**
   * Sets an entry, such as `['tables', 'orders']`, or a part of one, such as `['tables', 'orders', 'measures', 'total']`.
   * Give the long form: undefined keys are dropped, and `{ sql }` alone is printed as its text.
   */
  set(path: readonly string[], value: unknown, origin?: Origin): void {
    const isEntry = path.length === 2 && path[0] !== 'settings';
    const holder = this.#holderOf(isEntry ? [...path, ''] : path);
    if (isEntry) for (const [key, inner] of Object.entries(value as object)) holder.set(key, inner);
    else holder.set(path.at(-1) ?? '', value);
    if (origin) this.#origins.set(JSON.stringify(path), origin);
  }

  has(path: readonly string[]): boolean {
    return this.#at(path) !== undefined;
  }

  /**
   * Removes the part that holds each place or, if it is in no part, the whole entry. Gives what went for each.
   */
  remove(places: readonly ModelPath[]): (Removal | undefined)[] {
    const paths = places.map((at) => this.#partAt(at));
    return paths.map((path) => {
      if (path.length < 2 || !this.has(path)) return undefined;
      this.#holderOf(path).delete(path.at(-1) ?? '');
      return {
        path,
        origin: this.#origins.get(JSON.stringify(path)) ?? this.#origins.get(JSON.stringify(path.slice(0, 2))),
      };
    });
  }

  #partAt(at: ModelPath): string[] {
    const [section = '', name = '', key = '', inner] = at.map(String);
    // A profile with one rule fewer would grant more, so it goes whole.
    if (at.length < 3 || section === 'profiles') return at.slice(0, 2).map(String);
    const holder = this.#at([section, name, key]);
    const item = holder instanceof Map && typeof at[3] === 'number' ? [...holder.keys()][at[3]] : inner;
    if (item !== undefined && this.has([section, name, key, item])) return [section, name, key, item];
    return this.#origins.has(JSON.stringify([section, name, key])) ? [section, name, key] : [section, name];
  }

  #at(path: readonly string[]): unknown {
    return path.reduce<unknown>((tree, key) => (tree instanceof Map ? tree.get(key) : undefined), this.#root);
  }

  files(): ModelFile[] {
    const contents = new Map<string, Map<string, Tree>>();
    for (const [section, entries] of this.#root as Map<string, Tree>) {
      for (const [name, entry] of entries) {
        const path = FOLDERS.includes(section) ? `${section}/${plainName(name, 'table')}.yml` : `${section}.yml`;
        const content = remember(contents, path, () => new Map());
        remember(content, section, () => new Map()).set(
          name,
          shortened(section, entry instanceof Map ? inKeyOrder(entry) : entry),
        );
      }
    }
    return [...contents].map(([path, content]) => ({ path, text: yamlText(content) }));
  }

  #holderOf(path: readonly string[]): Tree {
    return path.slice(0, -1).reduce((tree, key) => remember(tree, key, () => new Map()) as Tree, this.#root);
  }
}

function inKeyOrder(entry: Tree): object {
  const rank = (key: string): number => (KEY_ORDER.includes(key) ? KEY_ORDER.indexOf(key) : KEY_ORDER.length);
  const parts = [...entry]
    .filter(([, value]) => !(value instanceof Map) || value.size > 0)
    .sort(([a], [b]) => rank(a) - rank(b));
  const shortenParts = (key: string, value: unknown): unknown => {
    if (!(value instanceof Map)) return value;
    if (LISTS.includes(key)) return [...value.keys()];
    return new Map([...value].map(([name, part]) => [name, shortened(key, part)]));
  };
  return Object.fromEntries(parts.map(([key, value]) => [key, shortenParts(key, value)]));
}

function shortened(holder: string, value: unknown): unknown {
  const given =
    typeof value === 'object' && value ? Object.entries(value).filter(([, inner]) => inner !== undefined) : [];
  return given.length === 1 && given[0]?.[0] === SHORT_FORMS[holder] ? given[0]?.[1] : value;
}

/** A list, or a map inside an entry's parts, goes on one line if it fits. */
function yamlText(content: unknown): string {
  const document = new Document(content, { aliasDuplicateObjects: false });
  const flowIfShort = (node: YAMLMap | YAMLSeq, ancestors: readonly unknown[]): void => {
    const depth = ancestors.filter((each) => isMap(each)).length;
    const holder = ancestors.at(-1) as { key?: Node };
    const line = `${'  '.repeat(depth)}${holder.key ?? ''}: ${JSON.stringify(node)}`;
    node.flow = line.length <= WIDTH && !line.includes('\\n') && (!isMap(node) || depth > 3);
  };
  visit(document, {
    Seq: (_, node, ancestors) => flowIfShort(node, ancestors),
    Map: (_, node, ancestors) => flowIfShort(node, ancestors),
    Scalar(_, scalar) {
      if (String(scalar.value).includes('\n')) scalar.type = 'BLOCK_LITERAL';
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

/** A list as a model would have it: one value stands alone. */
export function oneOrList<Item>(items: readonly Item[]): Item | readonly Item[] | undefined {
  return items.length > 1 ? items : items[0];
}
