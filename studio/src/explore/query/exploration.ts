import * as z from 'zod/mini';
import type { Calendar, View } from '../../api/catalog.ts';
import { addressOf } from '../../shell/route.ts';

const text = z.optional(z.string());
const names = z.optional(z.array(z.string()));
const flag = z.optional(z.boolean());
const count = z.int().check(z.positive());
/** Goes to the API as it is, and is checked there. */
const passedOn = z.record(z.string(), z.unknown());

const OPERATORS = [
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
] as const;

const testShape = z.strictObject({
  /** A field of the view, or else the alias of a calculated column. */
  field: z.string(),
  operator: z.enum(OPERATORS),
  values: z.array(z.string()),
});

const filterShape = z.union([
  testShape,
  z.strictObject({ any: z.array(testShape).check(z.minLength(2)) }),
  // A saved query can hold conditions that no form here could make.
  z.strictObject({ written: passedOn, onMeasures: flag }),
]);

/** An entry of the API's `fields`, with the heading and format that the user gave it. */
const pickedShape = z
  .strictObject({
    name: text,
    formula: text,
    alias: text,
    label: text,
    format: text,
    grain: text,
    part: text,
    where: z.optional(passedOn),
    ago: z.optional(passedOn),
    rolling: z.optional(passedOn),
    toDate: text,
    atStartOf: text,
    over: z.optional(passedOn),
    as: text,
    ignoring: names,
    ignoringAliases: names,
    ignoringFilters: names,
  })
  .check(z.refine(({ name, formula, alias }) => (formula === undefined ? name : alias) !== undefined));

const segmentShape = z.strictObject({
  field: z.string(),
  having: z.optional(filterShape),
  top: z.optional(z.strictObject({ by: z.string(), count, lowest: flag })),
  /** The other values are not dropped, but form one group. */
  rest: flag,
});

const sortShape = z.strictObject({
  column: z.string(),
  descending: z.boolean(),
  /** In a pivot table, the value across under which the column stands. Without one, it is the row's total. */
  under: z.optional(z.nullable(z.string())),
});

/** One move down a hierarchy: into a value of the column `from`, whose place the column `to` took. */
const stepShape = z.strictObject({
  from: pickedShape,
  value: z.nullable(z.string()),
  to: z.string(),
  /** The segments above, with the values that they kept. Below, they would choose others. */
  kept: z.optional(z.array(z.strictObject({ segment: segmentShape, values: z.array(z.nullable(z.string())) }))),
  /** The filters on measures above, which would drop parts of the row. They hold again on the way up. */
  lifted: z.optional(z.array(filterShape)),
});

const explorationShape = z.strictObject({
  view: z.string(),
  fields: z._default(z.array(pickedShape), []),
  filters: z._default(z.array(filterShape), []),
  segments: z.optional(z.array(segmentShape)),
  trail: z.optional(z.array(stepShape)),
  with: z.optional(z.record(z.string(), z.string())),
  /** The other arguments of a saved query, such as `limitPer`. */
  others: z.optional(
    z.partialRecord(z.enum(['limitPer', 'offset', 'timeZone', 'records', 'recordsOf', 'cell']), z.unknown()),
  ),
  compare: text,
  sort: z.optional(sortShape),
  thenBy: z.optional(z.array(sortShape)),
  limit: z.optional(count),
  chart: z.optional(z.enum(['line', 'bar', 'number', 'none'])),
  /** The dimension whose values run across the table. */
  pivot: text,
  subtotals: flag,
  fill: flag,
  live: flag,
});

/** All that the Explore page shows. The address holds it, so a link or the back button restores it. */
export type Exploration = z.output<typeof explorationShape>;
export type Picked = z.output<typeof pickedShape>;
export type Test = z.output<typeof testShape>;
export type Filter = z.output<typeof filterShape>;
export type Operator = Test['operator'];
export type Segment = z.output<typeof segmentShape>;
export type Sort = z.output<typeof sortShape>;
export type Step = z.output<typeof stepShape>;
export type Kept = NonNullable<Step['kept']>[number];
export type ChartKind = NonNullable<Exploration['chart']>;
export type Changes = Partial<Exploration>;

/** An exploration, with all that is needed to understand it. */
export interface Explored {
  readonly view: View;
  readonly calendar: Calendar;
  readonly exploration: Exploration;
}

/** What the parts of the page share. */
export interface Exploring extends Explored {
  readonly change: (changes: Changes) => void;
}

export function exploreAddress(exploration: z.input<typeof explorationShape>): string {
  return addressOf('explore', { q: JSON.stringify(exploration) });
}

/** Gives undefined for a damaged link: using the part that survived could drop a filter. */
export function readExploration(link: string): Exploration | undefined {
  try {
    return explorationShape.parse(JSON.parse(link));
  } catch {
    return undefined;
  }
}

/** The list with one item replaced, or without it. With no old item, the new one is added. */
export function replaced<Item>(items: readonly Item[] = [], old: Item | undefined, next?: Item): Item[] {
  const added = next === undefined ? [] : [next];
  return old === undefined ? [...items, ...added] : items.flatMap((item) => (item === old ? added : [item]));
}
