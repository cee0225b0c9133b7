// Drilling down: a click on a dimension's value keeps that value, and puts the next level in the dimension's place.
import type { Cell } from '../../api/answer.ts';
import { type Calendar, fieldOf } from '../../api/catalog.ts';
import { isOrdinaryTime, nextPeriod, ownGrainOf } from '../../results/periods.ts';
import { aliasOf, pick } from './columns.ts';
import { replaceColumn } from './edits.ts';
import type { Changes, Explored, Kept, Picked, Step } from './exploration.ts';
import { type Condition, isOnMeasures, operandOf } from './filters.ts';

const FINER: Readonly<Record<string, string>> = {
  YEAR: 'QUARTER',
  FISCAL_YEAR: 'FISCAL_QUARTER',
  ISO_YEAR: 'WEEK',
  QUARTER: 'MONTH',
  FISCAL_QUARTER: 'MONTH',
  MONTH: 'DAY',
  WEEK: 'DAY',
  DAY: 'HOUR',
  HOUR: 'MINUTE',
};

function finerGrain(grain: string, calendar: Calendar): string | undefined {
  if (!ownGrainOf(grain, calendar)) return FINER[grain];
  return calendar.grains.findLast(({ within }) => within.includes(grain))?.name ?? 'DAY';
}

/** The column that drilling into this one leads to: a finer grain, or the next level of a hierarchy. */
export function levelBelow(picked: Picked, { view, calendar, exploration }: Explored): Picked | undefined {
  const { name = '', grain, part } = picked;
  if (part) return undefined;
  if (grain) {
    const finer = finerGrain(grain, calendar);
    const hasIt = finer && !(finer === 'HOUR' && fieldOf(view, name)?.type === 'DATE');
    return hasIt ? { ...picked, grain: finer } : undefined;
  }
  const [below] = view.hierarchies.flatMap(
    ({ levels }) => (levels.includes(name) && fieldOf(view, levels[levels.indexOf(name) + 1])) || [],
  );
  const isShown = exploration.fields.some((other) => aliasOf(other) === below?.name);
  return below && !isShown ? pick(below, view) : undefined;
}

export const canDrillInto = ({ grain }: Picked, value: Cell): boolean => !grain || isOrdinaryTime(value);

/** The rows below add up to the row that was clicked, so nothing that chose it may choose again among them. */
export function drillDown(from: Picked, value: Cell, kept: Kept[], explored: Explored): Changes {
  const below = levelBelow(from, explored);
  if (!below) return {};
  const { filters, segments, trail = [] } = explored.exploration;
  const lifted = filters.filter((filter) => isOnMeasures(filter, explored.view));
  return {
    ...replaceColumn(explored, from, below),
    filters: filters.filter((filter) => !lifted.includes(filter)),
    segments: segments?.filter((segment) => !kept.some((each) => each.segment === segment)),
    trail: [...trail, { from, value, to: aliasOf(below), kept, lifted }],
  };
}

/** Undoes all but the first few steps of the trail, the latest first. */
export function drillUp(depth: number, explored: Explored): Changes {
  const { trail = [] } = explored.exploration;
  let { exploration } = explored;
  for (const { from, to, kept = [], lifted = [] } of trail.slice(depth).reverse()) {
    const segments = [...kept.map(({ segment }) => segment), ...(exploration.segments ?? [])];
    exploration = { ...exploration, segments, filters: [...exploration.filters, ...lifted] };
    const below = exploration.fields.find((picked) => aliasOf(picked) === to);
    const isShown = exploration.fields.some((picked) => picked !== below && aliasOf(picked) === aliasOf(from));
    if (below && !isShown)
      exploration = { ...exploration, ...replaceColumn({ ...explored, exploration }, below, from) };
  }
  return { ...exploration, trail: depth > 0 ? trail.slice(0, depth) : undefined };
}

export function conditionOfKept({ segment: { field }, values }: Kept, { view }: Explored): Condition {
  const type = fieldOf(view, field)?.type ?? 'OTHER';
  const listed = { [field]: { in: values.flatMap((value) => (value === null ? [] : [operandOf(value, type)])) } };
  return values.includes(null) ? { or: [listed, { [field]: { isNull: true } }] } : listed;
}

export function conditionOfStep({ from: { name = '', grain }, value }: Step, { view, calendar }: Explored): Condition {
  if (value === null) return { [name]: { isNull: true } };
  if (grain && isOrdinaryTime(value)) return { [name]: { gte: value, lt: nextPeriod(value, grain, calendar) } };
  return { [name]: { eq: operandOf(value, fieldOf(view, name)?.type ?? 'OTHER') } };
}
