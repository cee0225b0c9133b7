// Turns written SQL into a typed template: each name is resolved, and Postgres is asked for the type of the whole.
import { ownerOf } from '../../model/table-kind.ts';
import { remember } from '../../query/collections.ts';
import type { DataType } from '../../query/data-type.ts';
import {
  type NameSyntax,
  type ParsedExpression,
  parseExpression,
  type RelationSyntax,
  type RowSyntax,
  refuseAggregates,
  rowSyntax,
} from '../../sql/expression.ts';
import { joinText, SqlSyntaxError, withoutPositions } from '../../sql/parse.ts';
import { quoteName } from '../../sql/print.ts';
import { holes, type Template } from '../../sql/tree.ts';
import { type Binder, combine, type Typed, type Uses } from '../binder.ts';
import { placeholder, RejectedSql, UNDEFINED_COLUMN, UNTYPED_PARAMETER } from '../describe.ts';
import { fault, Pending } from '../faults.ts';
import type { RowReference } from '../generation.ts';
import { outlineOf, physicalOf } from '../routes.ts';
import { pendingCause } from '../tables/filled-tables.ts';
import { emptyQuery, type PhysicalTable } from '../tables/physical-table.ts';
import type { Site } from '../tasks.ts';
import { quoteAt } from './quoting.ts';

const MAX_DEPTH = 100;
const MAX_WRITTEN_OUT = 1_000_000;

interface Located {
  readonly offset: number;
  readonly text: string;
}

/** What takes the place of a name. */
export type Resolved<Hole> =
  | ({ readonly kind: 'value' } & Typed<Hole>)
  | { readonly kind: 'claim'; readonly hole: (type: DataType, list: boolean) => Hole }
  | {
      readonly kind: 'relation';
      readonly template: Template<Hole>;
      readonly name: string;
      readonly physical: PhysicalTable;
    }
  /** It is left to Postgres. `otherwise` says what it means if Postgres finds no such column. */
  | {
      readonly kind: 'text';
      readonly text: string;
      readonly otherwise?: () => Promise<Resolved<Hole> | undefined>;
      /** Where it is written, if it is a bare name that the model has a field for too. */
      readonly place?: string;
    };

export interface NameResolver<Hole> {
  resolve(name: NameSyntax, site: Site): Promise<Resolved<Hole>>;
  /** Whether a bare name is a field here. */
  has(name: NameSyntax): boolean;
  table(name: string, physical: PhysicalTable): Template<Hole>;
}

export function parsed(binder: Binder, text: string): ParsedExpression {
  try {
    return remember(binder.parsed, text, () => parseExpression(text));
  } catch (error) {
    if (!(error instanceof SqlSyntaxError)) throw error;
    const hint = quoteAt(binder.outlines.values(), text, error.offset);
    throw hint ? new SqlSyntaxError(error.message, error.offset, hint) : error;
  }
}

/** Runs a step that reads SQL, and places its syntax error in the model. */
export function placingSyntaxErrors<Result>(site: Site, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (error instanceof SqlSyntaxError) throw fault({ at: site.at, within: error.offset }, error.message, error.hint);
    throw error;
  }
}

/** Reads SQL that gives a value for each row. `hint` says where an aggregate call belongs instead. */
export function readRow(
  binder: Binder,
  text: string,
  site: Site,
  hint: string,
): { tree: ParsedExpression['tree']; syntax: RowSyntax } {
  return placingSyntaxErrors(site, () => {
    const expression = parsed(binder, text);
    refuseAggregates(expression.tree, expression.tokens, binder.kindOf, hint);
    return { tree: expression.tree, syntax: rowSyntax(expression) };
  });
}

export const tableHole = (name: string): Template<RowReference> => [{ kind: 'table', name }];

export async function resolveHole<Hole>(
  binder: Binder,
  hole: NameSyntax | RelationSyntax,
  resolver: NameResolver<Hole>,
  site: Site,
): Promise<Resolved<Hole>> {
  const here = { at: site.at, task: site.task, within: hole.offset };
  if (hole.kind === 'name')
    return hole.mayBeLocal ? localName(binder, hole, resolver, here) : resolver.resolve(hole, here);
  const entry = site.at.slice(0, 2).join('.');
  binder.subqueryReads.set(entry, [
    ...(binder.subqueryReads.get(entry) ?? []),
    { schema: hole.schema, name: hole.name },
  ]);
  const isModelTable = binder.outlines.has(hole.name) || ownerOf(binder.model.tables, hole.name);
  if (hole.schema !== undefined || !isModelTable) return { kind: 'text', text: hole.text };
  const physical = physicalOf(outlineOf(binder, hole.name, here));
  return { kind: 'relation', template: resolver.table(hole.name, physical), name: hole.name, physical };
}

/**
 * A bare name in a subquery is tried as the subquery's own column in lower case, then as written, and only then as the
 * model's field. Without the second step, `teamId in (select teamId from …)` would compare each row with itself.
 */
function localName<Hole>(binder: Binder, name: NameSyntax, resolver: NameResolver<Hole>, site: Site): Resolved<Hole> {
  // The place leaves out the offset, so that it stays the same when some other part of the expression is edited.
  const place = JSON.stringify([site.at, name.text, withoutPositions(name.from)]);
  // If `grants` loses its column, `id in (select id from grants)` must fail, and not start to compare each row with itself.
  const wasLocal = binder.earlierLocalNames.has(place);
  const outer = async () =>
    name.mustBeLocal || wasLocal || !resolver.has(name) ? undefined : resolver.resolve(name, site);
  const local = { kind: 'text', text: name.text, place: resolver.has(name) ? place : undefined } as const;
  const cased = name.parts.find(({ value, written }) => value !== written);
  if (!cased) return { ...local, otherwise: outer };
  return { ...local, otherwise: async () => ({ ...local, text: quoteName(cased.written), otherwise: outer }) };
}

export function typeRow<Hole>(
  binder: Binder,
  syntax: RowSyntax,
  resolver: NameResolver<Hole>,
  site: Site,
): Promise<Typed<Hole>> {
  return typeSyntax(binder, syntax, (hole) => resolveHole(binder, hole, resolver, site), site);
}

export async function typeSyntax<Written extends Located, Hole>(
  binder: Binder,
  syntax: Template<Written>,
  resolve: (hole: Written) => Promise<Resolved<Hole>>,
  site: Site,
): Promise<Typed<Hole>> {
  const resolved = await Promise.all(holes(syntax).map(async (hole) => [hole, await resolve(hole)] as const));
  const pieces = new Map<Written, Resolved<Hole>>(resolved);
  const [only] = pieces.values();
  if (syntax.length === 1 && only?.kind === 'value') return only;
  for (;;) {
    const probe = probeOf(syntax, pieces);
    try {
      const typed = await describe(binder, syntax, pieces, probe, site);
      for (const piece of pieces.values()) if (piece.kind === 'text' && piece.place) binder.localNames.add(piece.place);
      return typed;
    } catch (error) {
      if (!(error instanceof RejectedSql)) throw error;
      // Postgres names one unknown column at a time.
      const [hole] = [...probe.starts].find(([, start]) => start === error.offset) ?? [];
      const piece = hole && pieces.get(hole);
      const outer = error.code === UNDEFINED_COLUMN && piece?.kind === 'text' && (await piece.otherwise?.());
      if (!hole || !outer) throw refused(error, probe, [...pieces.values()], site);
      pieces.set(hole, outer);
    }
  }
}

/** The SQL that is sent to Postgres for typing, with a typed null in place of each name, and where each of those lies. */
interface Probe<Written> {
  text: string;
  readonly starts: Map<Written, number>;
  readonly ends: Map<Written, number>;
  readonly claims: Written[];
}

function probeOf<Written extends Located, Hole>(
  syntax: Template<Written>,
  pieces: ReadonlyMap<Written, Resolved<Hole>>,
): Probe<Written> {
  const probe: Probe<Written> = { text: '', starts: new Map(), ends: new Map(), claims: [] };
  for (const part of syntax) {
    if (typeof part === 'string') {
      probe.text += part;
      continue;
    }
    const piece = pieces.get(part);
    probe.starts.set(part, probe.text.length);
    if (piece?.kind === 'value') probe.text += placeholder(piece.type);
    else if (piece?.kind === 'relation') probe.text += emptyQuery(piece.physical.columns);
    else probe.text += piece?.kind === 'text' ? piece.text : `($${probe.claims.push(part)})`;
    probe.ends.set(part, probe.text.length);
  }
  return probe;
}

async function describe<Written extends Located, Hole>(
  { describer }: Binder,
  syntax: Template<Written>,
  pieces: ReadonlyMap<Written, Resolved<Hole>>,
  probe: Probe<Written>,
  site: Site,
): Promise<Typed<Hole>> {
  // What has parameters, or is likely to be refused at first, stays out of the batch.
  const alone = [...pieces.values()].some((piece) => piece.kind === 'claim' || piece.kind === 'text');
  const described = alone ? await describer.expression(probe.text) : undefined;
  const plain = described?.columns[0]?.[1] ?? (await describer.typeOf(probe.text));
  const type = probe.claims.length ? plain : await describer.withCollation(plain, probe.text);
  const template: (string | Hole)[] = [];
  for (const part of syntax) {
    const piece = typeof part === 'string' ? undefined : pieces.get(part);
    if (typeof part === 'string') template.push(part);
    else if (piece?.kind === 'claim') {
      const claimed = described?.parameters[probe.claims.indexOf(part)] ?? type;
      const list = claimed.kind === 'array';
      template.push(piece.hole(list ? await describer.elementType(claimed) : claimed, list));
    } else if (piece?.kind === 'value' && piece.template.length > 1) template.push('(', ...piece.template, ')');
    else if (piece) template.push(...(piece.kind === 'text' ? [piece.text] : piece.template));
  }
  const uses = combine([...[...pieces.values()].map(usesOf), { size: probe.text.length }]);
  // A bare constant has no type of its own, and in GROUP BY it would be a position.
  const typed = pieces.size === 0 ? ['(', ...template, `)::${type.sql}`] : template;
  return { template: joinText(typed), type, uses: withinLimits(combine([uses, { depth: uses.depth + 1 }]), site) };
}

function usesOf<Hole>(piece: Resolved<Hole>): Partial<Uses> {
  if (piece.kind === 'relation') return { unbuilt: piece.physical.unbuilt, subqueried: [piece.name] };
  return piece.kind === 'value' ? piece.uses : {};
}

export function withinLimits(uses: Uses, site: Site): Uses {
  const hint = 'Compute some of the steps in a "sql:" table.';
  if (uses.depth > MAX_DEPTH) throw fault(site, `Formulas are nested more than ${MAX_DEPTH} deep here`, hint);
  if (uses.size <= MAX_WRITTEN_OUT) return uses;
  const message = `With the formulas that it names written out, this is over ${MAX_WRITTEN_OUT} characters long`;
  throw fault(site, message, hint);
}

function refused<Written extends Located, Hole>(
  rejection: RejectedSql,
  probe: Probe<Written>,
  pieces: readonly Resolved<Hole>[],
  site: Site,
): Error {
  const entry = String(site.at[1]);
  const tables = pieces.flatMap((piece) => (piece.kind === 'relation' ? piece.physical : []));
  const pending = pendingCause(rejection, entry, tables);
  if (pending) return pending;
  if (rejection.isTypeError && pieces.some((piece) => usesOf(piece).provisional)) {
    const hint = 'Declare the type of the column under "columns".';
    return new Pending(`in "${entry}", ${rejection.message}`, { hint });
  }
  if (rejection.code === UNTYPED_PARAMETER) {
    return fault(site, 'Postgres cannot tell the type of a claim here', 'Give it one, as in claims.team::text.');
  }
  return fault({ at: site.at, within: writtenOffset(rejection.offset, probe) }, rejection.message, rejection.hint);
}

/** From a place in the probe to the place in the SQL as written. */
function writtenOffset<Written extends Located>(
  offset: number | undefined,
  { starts, ends }: Probe<Written>,
): number | undefined {
  if (offset === undefined) return undefined;
  const [hole] = [...starts].findLast(([, start]) => start <= offset) ?? [];
  if (!hole) return Math.max(0, offset);
  const past = offset - (ends.get(hole) ?? 0);
  return past < 0 ? hole.offset : hole.offset + hole.text.length + past;
}

export function requireCondition<Hole>(typed: Typed<Hole>, site: Site): Typed<Hole> {
  if (typed.type.kind === 'boolean') return typed;
  throw fault(site, `This must be true or false, but its type is ${typed.type.sql}`);
}
