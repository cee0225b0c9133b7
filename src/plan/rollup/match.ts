import type { Path } from '../../bind/generation.ts';
import { isTimeKind } from '../../query/data-type.ts';
import type { Dimension, Grain, Where } from '../../query/query.ts';
import { keepsPeriodsWhole } from '../../query/time-range.ts';
import { dimensionKey, type FieldDimension, leavesOf, subfilters, type TestOf, testsIn } from '../../query/walk.ts';
import { whyOwnPeriodsFail } from '../calendars/rollups.ts';
import type { Context } from '../context.ts';
import { decidedBy } from '../logical/axis.ts';
import { aggregateKey, type Scan, splitOfAggregate } from '../logical/scan.ts';
import { fieldReferences, pathKey, startsWith, stepsOnPath } from '../logical/steps.ts';
import { grainOf } from '../logical/time-labels.ts';
import { heldDimension, type RollupPart, storedType } from './part.ts';

/** Where a scan's aggregate is stored, and the filters that it still needs. */
export interface StoredAggregate {
  readonly index: number;
  readonly where: readonly Where[];
}

/** Nothing if the part reads other rows than the scan, or lacks one of its aggregates. */
export function findAggregates(part: RollupPart, scan: Scan): StoredAggregate[] | undefined {
  if (part.scan.base !== scan.base) return undefined;
  const stored = part.scan.aggregates.map(aggregateKey);
  const found = scan.aggregates.map((each): StoredAggregate => {
    const index = stored.indexOf(aggregateKey(each));
    if (index >= 0) return { index, where: [] };
    return { index: stored.indexOf(aggregateKey({ ...each, where: [] })), where: each.where };
  });
  return found.every(({ index }) => index >= 0) ? found : undefined;
}

/** Why the part's groups cannot give exactly the scan's, if they cannot. */
export function whyGroupsDiffer(
  part: RollupPart,
  scan: Scan,
  found: readonly StoredAggregate[],
  context: Context,
): string | undefined {
  const filters = [...scan.filters, ...found.flatMap(({ where }) => where)];
  const tests = filters.flatMap(testsIn);
  const whyNotHeld = (dimension: Dimension): (string | undefined)[] =>
    leavesOf(dimension).length === 0
      ? ['the query uses a constant as a dimension']
      : leavesOf(dimension).map((leaf) => whyLeafIsNotHeld(part, leaf, context));
  const reasons = [
    ...[...part.parameters].map(([name, value]) =>
      context.parameters.valueOf(name) === value ? undefined : `it holds only the default of the parameter ${name}`,
    ),
    ...tests.map(({ subject, test }) =>
      test.operator === 'contains' && subject.kind === 'field' && context.dimension(subject.name).type.kind === 'json'
        ? `it holds ${subject.name} as JSON, in which elements may compare differently`
        : undefined,
    ),
    ...scan.dimensions.flatMap(whyNotHeld),
    ...tests.flatMap((each) =>
      testsBareTime(part, each) ? whyRangeCuts(part, each, context) : whyNotHeld(each.subject),
    ),
    whyOwnPeriodsFail(part.time, filters, context),
    filters.some(hasNone) || stepsOf(part.scan) !== stepsOf(scan) ? 'the query steps down to other rows' : undefined,
  ];
  return reasons.find((reason) => reason !== undefined) ?? whyNotAdditive(part, scan, found, context);
}

function stepsOf({ steps }: Scan): string {
  return steps.map(pathKey).join();
}

export function hasNone(filter: Where): boolean {
  return filter.kind === 'none' || subfilters(filter).some(hasNone);
}

function grainName({ time }: RollupPart): string {
  return time?.grain.toLowerCase().replace('_', ' ') ?? '';
}

function whyOtherZone({ time }: RollupPart, context: Context): string | undefined {
  return time?.zone && time.zone !== context.calendar.zone
    ? `its periods are in the time zone ${time.zone}`
    : undefined;
}

function whyLeafIsNotHeld(part: RollupPart, leaf: FieldDimension, context: Context): string | undefined {
  if (part.fields.includes(leaf.name)) return undefined;
  if (leaf.name !== part.time?.field) return `it does not hold ${leaf.name}`;
  if (decidedBy(leaf, leaf.name, part.time.grain, context)) return whyOtherZone(part, context);
  return `it holds ${leaf.name} by ${grainName(part)}, which does not make the query's periods`;
}

function testsBareTime({ time }: RollupPart, { subject }: TestOf<Dimension>): boolean {
  return subject.kind === 'field' && subject.name === time?.field;
}

function whyRangeCuts(part: RollupPart, { test }: TestOf<Dimension>, context: Context): string | undefined {
  const { time } = part;
  if (!time || test.operator === 'isNull') return undefined;
  if (keepsPeriodsWhole(test, time.grain, context.calendar)) return whyOtherZone(part, context);
  return `the filter on ${time.field} cuts into one ${grainName(part)}`;
}

/**
 * A distinct count or a median needs one stored row for each group. A parent's measure may come from several, if they
 * differ only in what the parent's row decides, so that it is counted in just one of them.
 */
function whyNotAdditive(
  part: RollupPart,
  scan: Scan,
  found: readonly StoredAggregate[],
  context: Context,
): string | undefined {
  const addedOver = fieldsAddedOver(part, scan, context);
  const whole = found.map(({ index }) => part.scan.aggregates[index]).find((each) => each && !splitOfAggregate(each));
  if (whole?.aggregation.kind === 'call') {
    const { name, distinct, type } = whole.aggregation.call;
    const what = distinct ? `a distinct ${name}` : name;
    if (type.kind === 'array') return `${what} gives a list`;
    if (addedOver.length > 0) return `${what} cannot be added up over ${addedOver.join(', ')}`;
  }
  const home = scan.once;
  const splitting = home ? addedOver.filter((field) => !isDecidedByHome(field, scan.base, home, context)) : [];
  if (splitting.length === 0) return undefined;
  return `one row of ${home?.at(-1) ?? scan.base} can fall under several values of ${splitting.join(', ')}`;
}

/** The part's fields that the scan does not keep apart, so that several stored rows make one of its groups. */
function fieldsAddedOver({ fields, time }: RollupPart, scan: Scan, context: Context): string[] {
  const isTime = (field: string): boolean => isTimeKind(heldDimension(field, context).type.kind);

  const isGroupedBy = (field: string, grain?: Grain): boolean =>
    !(scan.regrouped && isTime(field)) &&
    !scan.mergedFields?.includes(field) &&
    scan.dimensions.some((each) => {
      if (each.kind === 'formula' || each.kind === 'part' || each.name !== field) return false;
      return grain ? grainOf(each, context) === grain : each.kind === 'field';
    });
  const isFilteredToOne = (field: string): boolean =>
    !isTime(field) &&
    scan.filters.some(
      (each) => each.kind === 'test' && each.test.operator === 'eq' && dimensionKey(each.subject) === field,
    );
  // Where the view serves a wider type than the source has, two stored values may read as one.
  const keepsValuesApart = (field: string): boolean =>
    storedType(field, scan.base, context).oid === heldDimension(field, context).type.oid;
  return [
    ...fields.filter((field) => !keepsValuesApart(field) || !(isGroupedBy(field) || isFilteredToOne(field))),
    ...(time && !isGroupedBy(time.field, time.grain) ? [time.field] : []),
  ];
}

export function isDecidedByHome(field: string, base: string, home: Path, context: Context): boolean {
  const isReadAsOf = home.some((step, index) => context.table(home[index - 1] ?? base).joins.get(step)?.asOf);
  const stepsToHome = stepsOnPath(base, home, context).length;
  // A parent read as of the base row's time is not the same for all of the home's base rows.
  return fieldReferences(heldDimension(field, context).byBase.get(base)?.expression ?? []).every(
    ({ path }) => !isReadAsOf && startsWith(path, home) && stepsOnPath(base, path, context).length === stepsToHome,
  );
}
