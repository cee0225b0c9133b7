import anyAscii from 'any-ascii';
import pluralize from 'pluralize';
import { tokenize } from '../../sql/parse.ts';
import { quoteName } from '../../sql/print.ts';

/** A snake_case name that GraphQL accepts, with other scripts in Latin letters. `fallback` leads one that starts with none. */
export function plainName(name: string, fallback: string): string {
  const plain = name
    .replace(/\P{ASCII}+/gu, (letters) => anyAscii(letters).replace(/['`]/g, ''))
    .replace(/([a-z\d])([A-Z])|([A-Z])([A-Z][a-z]{2})/g, '$1$3_$2$4')
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '_')
    .replace(/^_|_$/g, '');
  return /^[a-z]/.test(plain) ? plain : [fallback, plain].filter(Boolean).join('_');
}

export function singular(name: string): string {
  return name.replace(/[a-z]+$/, (word) => pluralize.singular(word) || word);
}

/** What one row of a table is, without the words for its layer: a row of `dim_customers` is a `customer`. */
export function entityOf(table: string): string {
  return singular(
    table.replace(/^((dim|fct|fact|stg|raw|int|src|base|mart|tbl|[dfv])_+)+(?=[a-z])|_(dim|fact|latest|current)$/g, ''),
  );
}

/** A name as it must be written in SQL. */
export function identifier(name: string): string {
  return /^[a-z_][a-z\d_]*$/.test(name) && !tokenize(name).list[0]?.reserved ? name : quoteName(name);
}

/** Hands out names that differ from each other. */
export class Names {
  readonly #taken: Set<string>;
  readonly #identity: (name: string) => string;

  constructor(taken: Iterable<string> = [], identity = (name: string) => name) {
    this.#taken = new Set([...taken].map(identity));
    this.#identity = identity;
  }

  /** The first of these that is free, or else the last with a number. */
  take(...wishes: string[]): string {
    const isFree = (name: string): boolean => !this.#taken.has(this.#identity(name));
    let name = wishes.find(isFree);
    for (let number = 2; name === undefined; number++) name = [`${wishes.at(-1)}_${number}`].find(isFree);
    this.#taken.add(this.#identity(name));
    return name;
  }
}
