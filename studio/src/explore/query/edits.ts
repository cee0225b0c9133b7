// Changes to an exploration's columns. Sorting, ranks, filters and the pivot all refer to those, and must follow.
import { type Field, fieldOf } from '../../api/catalog.ts';
import { aliasOf, isCalculated, newAlias, pick, withCalculations } from './columns.ts';
import {
  type Changes,
  type Exploration,
  type Explored,
  type Filter,
  type Picked,
  replaced,
  type Segment,
  type Sort,
} from './exploration.ts';
import { testsOf } from './filters.ts';

/** Puts another column in the place of one, or with no other removes it. */
export function replaceColumn({ exploration, view }: Explored, old: Picked, next?: Picked): Changes {
  const { fields, filters, sort, thenBy, pivot } = exploration;
  const [from, to] = [aliasOf(old), next && aliasOf(next)];
  const renamed = (names: string[] | undefined, before = from, after = to): string[] | undefined =>
    names?.flatMap((name) => (name === before ? (after ?? []) : name));
  const following = (picked: Picked): Picked => ({
    ...picked,
    ignoring: next ? renamed(picked.ignoring, old.name, next.name) : picked.ignoring,
    ignoringAliases: renamed(picked.ignoringAliases),
  });
  const resorted = (each: Sort): Sort[] => {
    if (each.under !== undefined && pivot === from) return [];
    return each.column === from ? (to ? [{ ...each, column: to }] : []) : [each];
  };
  const [first, ...later] = [...(sort ? [sort] : []), ...(thenBy ?? [])].flatMap(resorted);
  const isOrphaned = (filter: Filter): boolean =>
    to !== from && !fieldOf(view, from) && testsOf(filter).some(({ field }) => field === from);
  return {
    fields: replaced(fields, old, next).map(following),
    filters: filters.filter((filter) => !isOrphaned(filter)),
    sort: first,
    thenBy: later.length > 0 ? later : undefined,
    pivot: pivot === from ? to : pivot,
  };
}

/** The column that shows a field as it is, if one does. */
export function plainColumnOf(name: string, { exploration }: Explored): Picked | undefined {
  return exploration.fields.find((picked) => picked.name === name && !isCalculated(picked));
}

export function toggleField(field: Field, explored: Explored): Changes {
  const { fields } = explored.exploration;
  const shown = plainColumnOf(field.name, explored);
  if (shown) return replaceColumn(explored, shown);
  const alias = fields.some((picked) => aliasOf(picked) === field.name) ? newAlias(field.name, explored) : undefined;
  return { fields: [...fields, { ...pick(field, explored.view), alias }] };
}

const namesInFilter = (filter: Filter | undefined): string[] =>
  (filter ? testsOf(filter) : []).map(({ field }) => field);

export function namesInSegment({ field, having, top }: Segment): string[] {
  return [field, ...namesInFilter(having), ...(top ? [top.by] : [])];
}

/** Every name that may be a field which the exploration reads. Of a formula, that is each word. */
export function namesUsed({ fields, filters, segments = [], trail = [] }: Exploration): string[] {
  return [
    ...fields.flatMap(({ name, formula }) => name ?? formula?.match(/\w+/g) ?? []),
    ...filters.flatMap(namesInFilter),
    ...segments.flatMap(namesInSegment),
    ...trail.flatMap(({ from, kept = [] }) => [from.name ?? '', ...kept.map(({ segment }) => segment.field)]),
  ];
}

/** The fields and parameters that a link names and the caller's view lacks, and the way to go on without them. */
export function unknownNames(explored: Explored): { names: string[]; without: Changes } {
  const { fields, filters, segments, trail } = explored.exploration;
  const view = withCalculations(explored);
  const names = new Set<string>();
  const areKnown = (used: readonly (string | undefined)[]): boolean => {
    const unknown = used.filter((name): name is string => name !== undefined && !fieldOf(view, name));
    for (const name of unknown) names.add(name);
    return unknown.length === 0;
  };
  const values = Object.entries(explored.exploration.with ?? {}).filter(([name]) => {
    const isKnown = view.parameters.some((parameter) => parameter.name === name);
    if (!isKnown) names.add(name);
    return isKnown;
  });
  const without = {
    fields: fields.filter(({ name }) => areKnown([name])),
    filters: filters.filter((filter) => areKnown(namesInFilter(filter))),
    segments: segments?.filter((segment) => areKnown(namesInSegment(segment))),
    trail: trail?.filter(({ from }) => areKnown([from.name])),
    with: values.length > 0 ? Object.fromEntries(values) : undefined,
  };
  return { names: [...names], without };
}
