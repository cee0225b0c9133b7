import { LRUCache } from 'lru-cache';
import type { Access } from '../access/access.ts';
import type { Role } from '../access/role.ts';
import type { Generation } from '../bind/generation.ts';
import { argumentsInQuery } from '../bind/views/measure-parts.ts';
import { certain, remember } from '../query/collections.ts';
import { isTimeKind } from '../query/data-type.ts';
import { isWindow, type Query, type Test } from '../query/query.ts';
import { namesOneValue, testsIn } from '../query/walk.ts';
import { type PrintedStatement, print, type Statement, valueText } from '../sql/print.ts';
import type { Value } from '../sql/tree.ts';
import { bindScans } from './columns/column-scan.ts';
import { narrowestType } from './conditions.ts';
import { Context, type PlanOptions } from './context.ts';
import { valuesMatched } from './logical/selectivity.ts';
import { pageValue } from './operators/finish.ts';
import type { CompiledPlan, Plan } from './plan.ts';
import { planIn } from './planner.ts';
import { hasOnlyAscii } from './text-search.ts';

/** One plan for all the queries that differ only in their operands, asked by callers of one role. */
interface CachedPlan {
  readonly plan: Omit<Plan, 'statement' | 'keyChecks'>;
  readonly statement: PrintedStatement;
  readonly keyChecks: readonly { table: string; columns: readonly string[]; statement: PrintedStatement }[];
  readonly binders: ReadonlyMap<string, (test: Test) => Value>;
}

/** A query without its operands and page. It is worked out once, as a query is planned in several ways and may be repeated. */
interface Shape {
  readonly role: Role;
  readonly key: string;
  readonly tests: readonly Test[];
  readonly slots: ReadonlyMap<Test, string>;
  /** The planner turns a period such as "today", in the query or fixed in a field, into dates. Such a plan lasts a minute. */
  readonly readsClock: boolean;
}

const CACHE_CHARACTERS = 4_000_000;
const RELATIVE_TIME = /today|yesterday|tomorrow|last |this |next |to date/i;

/** All that the planner asks of an operand that may be replaced. */
const OPERAND_TRAITS = [narrowestType, hasOnlyAscii, valuesMatched, namesOneValue];

const caches = new WeakMap<Generation, LRUCache<string, CachedPlan>>();
const shapes = new WeakMap<Query, Shape>();

/** The plan as text and values. Queries that differ only in operands, claims and page are planned once. */
export function compileQuery(query: Query, access: Access, options: PlanOptions = {}): CompiledPlan {
  const shape = shapeOf(query, access);
  const cached = cachedPlan(query, shape, access, options);
  const { tests } = shape;
  const bind = ({ text, values, parameters }: PrintedStatement): Statement => ({
    text,
    values: parameters.map(({ slot }, index) => {
      if (slot === undefined) return values[index] ?? null;
      if (slot === 'limit' || slot === 'offset') return pageValue(query[slot] ?? 0, slot);
      const binder = cached.binders.get(slot);
      return valueText(binder ? binder(certain(tests[Number(slot)], 'a test')) : certain(access.claim(slot), slot));
    }),
  });
  const keyChecks = cached.keyChecks.map((check) => ({ ...check, statement: bind(check.statement) }));
  const columnScans = bindScans(cached.plan.columnScans, cached.statement, bind);
  return { ...cached.plan, statement: bind(cached.statement), keyChecks, columnScans };
}

function shapeOf(query: Query, access: Access): Shape {
  const { role } = access;
  const known = shapes.get(query);
  if (known?.role === role) return known;
  const tests = replaceableTests(query, access);
  const slots = new Map(tests.map((test, index) => [test, String(index)]));
  const unpaged = { ...query, limit: query.limit !== undefined, offset: !!query.offset };
  const text = JSON.stringify(unpaged, (_, value) =>
    slots.has(value) ? [slots.get(value), value.operator, ...OPERAND_TRAITS.map((trait) => trait(value))] : value,
  );
  const readsClock = RELATIVE_TIME.test(text) || hasFixedFilters(query, access);
  const shape = { role, key: `${role.key} ${text}`, tests, slots, readsClock };
  shapes.set(query, shape);
  return shape;
}

function cachedPlan(query: Query, shape: Shape, access: Access, options: PlanOptions): CachedPlan {
  const cache = remember(caches, access.generation, newCache);
  const minute = shape.readsClock && Math.floor((options.now ?? Date.now()) / 60_000);
  const anyPage = `${options.rollups?.key} ${options.columns?.key} ${minute} ${shape.key}`;
  const thisPage = `${anyPage} ${query.limit} ${query.offset}`;
  const known = cache.get(anyPage) ?? cache.get(thisPage);
  if (known) return known;
  const context = new Context(query, access, { ...options, slots: shape.slots });
  const planned = planForCache(query, context);
  // A column copy leaves out the groups that cannot be on the page.
  const heedsPage = context.columnScans.length > 0 || context.columnsPassedOver !== undefined;
  cache.set(heedsPage ? thisPage : anyPage, planned);
  return planned;
}

function newCache(): LRUCache<string, CachedPlan> {
  const sizeCalculation = ({ statement }: CachedPlan, key: string): number =>
    key.length + statement.text.length + statement.values.join().length;
  return new LRUCache<string, CachedPlan>({ max: 2000, maxSize: CACHE_CHARACTERS, sizeCalculation });
}

function planForCache(query: Query, context: Context): CachedPlan {
  const { statement, keyChecks, ...plan } = planIn(query, context);
  return {
    plan,
    statement: print(statement),
    keyChecks: keyChecks.map((check) => ({ ...check, statement: print(check.statement) })),
    binders: context.binders,
  };
}

/**
 * The tests of `where` whose operands reach the SQL as they are. Those of times do not, as they decide which rollups can
 * serve. Nor may any beside a window: whether `month` names a period depends on the years that the filter keeps.
 */
function replaceableTests(query: Query, access: Access): Test[] {
  const fields = access.views.get(query.view)?.fields;
  const hasWindow = fields && argumentsInQuery(query, fields).some(isWindow);
  return testsIn(hasWindow ? undefined : query.where).flatMap(({ subject, test }) => {
    const type = subject.kind === 'field' ? fields?.get(subject.name)?.type : undefined;
    return type && !isTimeKind(type.kind) && test.operator !== 'isNull' ? [test] : [];
  });
}

function hasFixedFilters({ view }: Query, access: Access): boolean {
  for (const field of access.views.get(view)?.fields.values() ?? []) {
    if (field.kind === 'measure' && field.arguments?.where) return true;
  }
  return false;
}
