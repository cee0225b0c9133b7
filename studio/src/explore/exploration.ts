import * as z from 'zod/mini';
import type { Grain } from '../../../src/query/query.ts';
import { type Field, fieldOf, isTimeDimension, measureOf, type View } from '../api/catalog.ts';
import { addressOf } from '../shell/route.ts';

const filterShape = z.strictObject({
  field: z.string(),
  operator: z.enum([
    'in',
    'notIn',
    'contains',
    'startsWith',
    'eq',
    'ne',
    'gt',
    'gte',
    'lt',
    'lte',
    'between',
    'during',
    'isNull',
    'notNull',
  ]),
  values: z.array(z.string()),
});

const explorationShape = z.strictObject({
  view: z.string(),
  fields: z._default(
    z.array(
      z.strictObject({
        name: z.string(),
        grain: z.optional(z.custom<Grain>((name) => typeof name === 'string' && /^[A-Z]\w*$/.test(name))),
      }),
    ),
    [],
  ),
  filters: z._default(
    z.array(filterShape).check(z.refine((all) => new Set(all.map(({ field }) => field)).size === all.length)),
    [],
  ),
  compare: z.optional(z.enum(['day', 'week', 'month', 'quarter', 'year', '52 weeks', 'share'])),
  sort: z.optional(z.strictObject({ column: z.string(), descending: z.boolean() })),
  limit: z.optional(z.int().check(z.positive())),
  chart: z.optional(z.enum(['line', 'bar', 'number', 'none'])),
  subtotals: z.optional(z.boolean()),
  fill: z.optional(z.boolean()),
  live: z.optional(z.boolean()),
});

/** All that the Explore page shows. The address holds it, so a link or the back button restores it. */
export type Exploration = z.output<typeof explorationShape>;
export type Picked = Exploration['fields'][number];
export type Filter = z.output<typeof filterShape>;
export type Operator = Filter['operator'];
export type Compare = NonNullable<Exploration['compare']>;
export type ChartKind = NonNullable<Exploration['chart']>;

/** What the parts of the page share. */
export interface Exploring {
  readonly view: View;
  readonly exploration: Exploration;
  readonly change: (changes: Partial<Exploration>) => void;
}

export function exploreAddress(exploration: z.input<typeof explorationShape>): string {
  return addressOf('explore', { q: JSON.stringify(exploration) });
}

/** Gives undefined for a damaged link: using the part that survived could drop a filter. */
export function readExploration(text: string): Exploration | undefined {
  try {
    return explorationShape.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function pick(field: Field, view: View): Picked {
  return { name: field.name, grain: isTimeDimension(view, field.name) ? 'MONTH' : undefined };
}

export function dimensionsOf({ fields }: Exploration, view: View): Picked[] {
  return fields.filter(({ name }) => !measureOf(view, name));
}

export function measuresOf({ fields }: Exploration, view: View): Field[] {
  return fields.flatMap(({ name }) => measureOf(view, name) ?? []);
}

export function unknownFields({ fields, filters }: Exploration, view: View): string[] {
  const names = new Set([...fields.map(({ name }) => name), ...filters.map(({ field }) => field)]);
  return [...names].filter((name) => !fieldOf(view, name));
}

export function withoutFields({ fields, filters }: Exploration, names: readonly string[]): Partial<Exploration> {
  return {
    fields: fields.filter(({ name }) => !names.includes(name)),
    filters: filters.filter(({ field }) => !names.includes(field)),
  };
}
