// The names that an entry of the model may hold, found without parsing. A reload gives the same object for an entry
// that has not changed, so each is searched once.
import { remember } from '../query/collections.ts';
import { identifiersIn } from '../sql/statement.ts';

const namesByEntry = new WeakMap<object, ReadonlySet<string>>();
const bracketedByEntry = new WeakMap<object, readonly string[]>();

/** Whether anything in an entry could be the name of one of these tables, which are given in lower case. */
export function mayName(entry: object | undefined, tables: ReadonlySet<string>): boolean {
  if (!entry) return false;
  const names = remember(namesByEntry, entry, () => {
    const parents = 'joins' in entry && entry.joins instanceof Map ? [...entry.joins.keys()] : [];
    const texts = [...parents, ...textsIn(entry)].map((text) => text.toLowerCase());
    const words = texts.flatMap((text) => [text, ...identifiersIn(text)]);
    // To name a list, such as `orders__lines`, is to name its table.
    return new Set(
      words.flatMap((word) => [word, ...[...word.matchAll(/(?=__)/g)].map(({ index }) => word.slice(0, index))]),
    );
  });
  const [fewer, more] = names.size < tables.size ? [names, tables] : [tables, names];
  for (const name of fewer) if (more.has(name)) return true;
  return false;
}

/** These names, with those of the items that read them, at any remove. All come in lower case, as `reads` gets them. */
export function withReaders<Item extends { readonly name: string }>(
  names: readonly string[],
  items: readonly Item[],
  reads: (item: Item, names: ReadonlySet<string>) => boolean,
): Set<string> {
  const found = new Set(names.map((name) => name.toLowerCase()));
  for (let newest = new Set(found), left = items; newest.size > 0; ) {
    const readers = new Set(left.filter((item) => reads(item, newest)));
    left = left.filter((item) => !readers.has(item));
    newest = new Set([...readers].map(({ name }) => name.toLowerCase()).filter((name) => !found.has(name)));
    for (const name of newest) found.add(name);
  }
  return found;
}

/** Everything in an entry that could be a function or a subquery's relation. Only SQL with brackets can hold either. */
export function calledOrReadIn(entry: object): readonly string[] {
  return remember(bracketedByEntry, entry, () => [
    ...new Set(textsIn(entry).flatMap((text) => (text.includes('(') ? identifiersIn(text) : []))),
  ]);
}

function textsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? [value] : [];
  return (value instanceof Map ? [...value.values()] : Object.values(value)).flatMap(textsIn);
}
