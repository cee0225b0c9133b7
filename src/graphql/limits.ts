import { type DocumentNode, Kind, Lexer, parse, type SelectionSetNode, Source, TokenKind } from 'graphql';
import { badQuery } from '../query/errors.ts';

export const LIMITS = {
  requestBytes: 2 * 2 ** 20,
  tokens: 100_000,
  /** Brackets of any kind inside each other, and also fields and fragments inside each other. */
  depth: 100,
  rootFields: 100,
  /** The queries behind one root field: its rows, totals, subtotals and records. */
  parts: 20,
  /** Fields and fragments, with each fragment counted wherever it is used. */
  selections: 10_000,
  /** Validation compares each pair of fields that share a response name, and each pair of fragments. */
  repeats: 100,
  fragments: 500,
  subscriptions: 5_000,
  responseCharacters: 256 * 2 ** 20,
} as const;

const OPENING: ReadonlySet<TokenKind> = new Set([TokenKind.BRACE_L, TokenKind.BRACKET_L, TokenKind.PAREN_L]);
const CLOSING: ReadonlySet<TokenKind> = new Set([TokenKind.BRACE_R, TokenKind.BRACKET_R, TokenKind.PAREN_R]);

/** Refuses a document that would be costly to parse or validate. Call it before either; it throws syntax errors too. */
export function checkDocument(text: string): void {
  checkTokens(text);
  checkSelections(parse(text, { noLocation: true }));
}

/** Coercing variables recurses, and a filter's type allows any depth. */
export function checkNesting(value: unknown, depth = 0): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth > LIMITS.depth) throw badQuery(`The variables are nested more than ${LIMITS.depth} levels deep.`);
  for (const inner of Object.values(value)) checkNesting(inner, depth + 1);
}

function checkTokens(text: string): void {
  const lexer = new Lexer(new Source(text));
  let depth = 0;
  for (let count = 1, token = lexer.advance(); token.kind !== TokenKind.EOF; count++, token = lexer.advance()) {
    if (OPENING.has(token.kind)) depth++;
    else if (CLOSING.has(token.kind)) depth--;
    if (depth > LIMITS.depth) throw tooDeep();
    if (count > LIMITS.tokens) {
      throw badQuery(`The document has more than ${LIMITS.tokens} tokens. Send long lists as variables.`);
    }
  }
}

function checkSelections({ definitions }: DocumentNode): void {
  const fragments = definitions.filter((definition) => definition.kind === Kind.FRAGMENT_DEFINITION);
  if (fragments.length > LIMITS.fragments) throw badQuery(`A document may have at most ${LIMITS.fragments} fragments.`);
  const bodies = new Map(fragments.map((fragment) => [fragment.name.value, fragment.selectionSet]));
  let selections = 0;

  const walk = (set: SelectionSetNode, path: string, depth: number, repeats: Map<string, number>): void => {
    if (depth > LIMITS.depth) throw tooDeep();
    for (const selection of set.selections) {
      if (++selections > LIMITS.selections) {
        throw badQuery(`With its fragments written out, the document has more than ${LIMITS.selections} selections.`);
      }
      const inner = selection.kind === Kind.FRAGMENT_SPREAD ? bodies.get(selection.name.value) : selection.selectionSet;
      const place = selection.kind === Kind.FIELD ? `${path}.${(selection.alias ?? selection.name).value}` : path;
      if (selection.kind === Kind.FIELD) countRepeat(repeats, place);
      if (inner) walk(inner, place, depth + 1, repeats);
    }
  };
  for (const definition of definitions)
    if ('selectionSet' in definition) walk(definition.selectionSet, '', 1, new Map());
}

function countRepeat(repeats: Map<string, number>, place: string): void {
  const count = (repeats.get(place) ?? 0) + 1;
  if (count > LIMITS.repeats) throw badQuery(`${place.slice(1)} is selected more than ${LIMITS.repeats} times.`);
  repeats.set(place, count);
}

function tooDeep(): Error {
  return badQuery(`The document is nested more than ${LIMITS.depth} levels deep, or a fragment contains itself.`);
}
