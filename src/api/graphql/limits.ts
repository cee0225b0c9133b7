import {
  type DocumentNode,
  type FieldNode,
  type GraphQLSchema,
  Kind,
  Lexer,
  parse,
  type SelectionSetNode,
  Source,
  specifiedRules,
  TokenKind,
  validate,
} from 'graphql';
import { remember } from '../../query/collections.ts';
import { badQuery } from '../../query/errors.ts';
import { numericVariables } from './numeric-variables.ts';

export const LIMITS = {
  requestBytes: 2 * 2 ** 20,
  tokens: 100_000,
  lines: 100_000,
  /** Brackets of any kind inside each other, and also fields and fragments inside each other. */
  depth: 100,
  rootFields: 100,
  /** The queries behind one root field: its rows, totals, subtotals and records. */
  queriesPerField: 20,
  /** Fields and fragments, with each fragment counted wherever it is used. */
  selections: 10_000,
  /** Those inside introspection and the catalog, each of which may run for every field of the model. */
  describingSelections: 1_000,
  /** Each plans a query for every field of its view. */
  addableCalls: 100,
  /** Validation compares each pair of fields that share a response name, and each pair of fragments. */
  repeats: 100,
  fragments: 200,
  /** As JSON, with each variable counted wherever it is used. */
  argumentCharacters: 16 * 2 ** 20,
  subscriptions: 5_000,
} as const;

const OPENING: ReadonlySet<TokenKind> = new Set([TokenKind.BRACE_L, TokenKind.BRACKET_L, TokenKind.PAREN_L]);
const CLOSING: ReadonlySet<TokenKind> = new Set([TokenKind.BRACE_R, TokenKind.BRACKET_R, TokenKind.PAREN_R]);
const DESCRIBING = ['__schema', '__type', 'catalog'];
const LONG_DOCUMENT = 8_000;
const LOCATED_FAULTS = 20;

/** Refuses a document that would be costly to parse or validate. Call it before either; it throws syntax errors too. */
export function checkDocument(text: string, schema: GraphQLSchema): void {
  checkTokens(text);
  const document = parse(text, { noLocation: true });
  checkSelections(document);
  if (text.length > LONG_DOCUMENT) checkFaults(document, schema);
}

/** Coercing variables recurses, and a filter's type allows any depth. */
export function checkNesting(value: unknown, what = 'The variables', depth = 0): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth > LIMITS.depth) throw badQuery(`${what} are nested more than ${LIMITS.depth} levels deep.`);
  for (const inner of Object.values(value)) checkNesting(inner, what, depth + 1);
}

/** Counts the arguments of one operation, since a small document can use a large variable many times. */
export function argumentCounter(): (given: unknown) => void {
  let characters = 0;
  const count = (value: unknown): void => {
    // Any value takes about eight characters, besides a string's own.
    characters += 8 + (typeof value === 'string' ? value.length : 0);
    if (characters > LIMITS.argumentCharacters) {
      throw badQuery(
        `With its variables written out, the request's arguments pass ${LIMITS.argumentCharacters / 2 ** 20} MB.`,
      );
    }
    if (typeof value === 'object' && value !== null) Object.values(value).forEach(count);
  };
  return count;
}

function checkTokens(text: string): void {
  const lexer = new Lexer(new Source(text));
  let depth = 0;
  for (let count = 1, token = lexer.advance(); token.kind !== TokenKind.EOF; count++, token = lexer.advance()) {
    if (OPENING.has(token.kind)) depth++;
    else if (CLOSING.has(token.kind)) depth--;
    if (depth > LIMITS.depth) throw tooDeep();
    if (token.line > LIMITS.lines) throw badQuery(`The document has more than ${LIMITS.lines} lines.`);
    if (count > LIMITS.tokens) {
      throw badQuery(`The document has more than ${LIMITS.tokens} tokens. Send long lists as variables.`);
    }
  }
}

/** A key of the response: how often it is selected, and the keys inside it. */
interface ResponseKey {
  repeats: number;
  readonly describes: boolean;
  readonly inner: Map<string, ResponseKey>;
}

function checkSelections({ definitions }: DocumentNode): void {
  const fragments = definitions.filter((definition) => definition.kind === Kind.FRAGMENT_DEFINITION);
  if (fragments.length > LIMITS.fragments) throw badQuery(`A document may have at most ${LIMITS.fragments} fragments.`);
  const bodies = new Map(fragments.map((fragment) => [fragment.name.value, fragment.selectionSet]));
  let selections = 0;
  let describing = 0;

  const walk = (set: SelectionSetNode, place: ResponseKey, depth: number): void => {
    if (depth > LIMITS.depth) throw tooDeep();
    for (const selection of set.selections) {
      if (++selections > LIMITS.selections) {
        throw badQuery(`With its fragments written out, the document has more than ${LIMITS.selections} selections.`);
      }
      if (place.describes && ++describing > LIMITS.describingSelections) {
        throw badQuery(`Introspection and the catalog take at most ${LIMITS.describingSelections} selections.`);
      }
      const inner = selection.kind === Kind.FRAGMENT_SPREAD ? bodies.get(selection.name.value) : selection.selectionSet;
      const innerPlace = selection.kind === Kind.FIELD ? enter(place, selection) : place;
      if (inner) walk(inner, innerPlace, depth + 1);
    }
  };
  for (const definition of definitions)
    if ('selectionSet' in definition) walk(definition.selectionSet, newResponseKey(false), 1);
}

function newResponseKey(describes: boolean): ResponseKey {
  return { repeats: 0, describes, inner: new Map() };
}

function enter(outer: ResponseKey, { alias, name }: FieldNode): ResponseKey {
  const key = (alias ?? name).value;
  const place = remember(outer.inner, key, () => newResponseKey(outer.describes || DESCRIBING.includes(name.value)));
  if (++place.repeats > LIMITS.repeats) throw badQuery(`${key} is selected more than ${LIMITS.repeats} times.`);
  return place;
}

/** Finding the line of a fault reads the whole text, so a long document's many faults are reported without lines. */
function checkFaults(document: DocumentNode, schema: GraphQLSchema): void {
  const errors = validate(schema, document, [...specifiedRules, numericVariables]);
  if (errors.flatMap((error) => error.nodes ?? []).length > LOCATED_FAULTS) throw new AggregateError(errors);
}

function tooDeep(): Error {
  return badQuery(`The document is nested more than ${LIMITS.depth} levels deep, or a fragment contains itself.`);
}
