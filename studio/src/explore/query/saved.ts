// Opens one of the model's saved queries as an exploration. What no form could make is kept as it was written.
import { type Calendar, type Field, fieldOf, isNumber, isTime, type View } from '../../api/catalog.ts';
import { aliasOf, isMeasure } from './columns.ts';
import { type Comparison, comparisonsOf } from './comparisons.ts';
import type { Exploration, Filter, Operator, Picked, Segment, Sort, Test } from './exploration.ts';
import { type Condition, operatorsFor } from './filters.ts';

interface Keep {
  readonly field: string;
  readonly having?: Condition;
  readonly top?: { readonly by: string; readonly count: number; readonly direction?: string };
  readonly other?: string;
}

export type SavedArguments = NonNullable<Exploration['others']> & {
  readonly view: string;
  readonly fields: Picked[];
  readonly where?: Condition;
  readonly having?: Condition;
  readonly keep?: readonly Keep[];
  readonly orderBy?: readonly { field?: string; alias?: string; direction?: string }[];
  readonly with?: Readonly<Record<string, unknown>>;
  readonly fill?: boolean;
  readonly limit?: number;
};

const AS_LISTS: Readonly<Record<string, Operator>> = { eq: 'in', ne: 'notIn' };

function operatorOf(operators: Condition, field: Field): [Operator, unknown[]] | undefined {
  const [[name, operand] = [], ...more] = Object.entries(operators);
  if (more.length === 1 && 'gte' in operators && 'lte' in operators) return ['between', [operators.gte, operators.lte]];
  if (name === undefined || more.length > 0) return undefined;
  if (name === 'isNull') return [operand ? 'isNull' : 'notNull', []];
  return [(!isNumber(field.type) && AS_LISTS[name]) || (name as Operator), [operand].flat()];
}

/** The condition as the filter form would have made it, if it could have. */
function testOf(condition: Condition, view: View): Test | undefined {
  const [[name, operators] = [], ...more] = Object.entries(condition);
  const field = fieldOf(view, name);
  const [operator, operands = []] = (field && more.length === 0 && operatorOf(operators as Condition, field)) || [];
  if (!field || !operator || !(operator in operatorsFor(field))) return undefined;
  const values = operands.map(String);
  const fitsDateInput = operator === 'during' || values.every((value) => /^\d{4}-\d\d-\d\d$/.test(value));
  return !isTime(field.type) || fitsDateInput ? { field: field.name, operator, values } : undefined;
}

function filterOf(condition: Condition, view: View, onMeasures: boolean): Filter {
  const { or, ...rest } = condition;
  const branches = Array.isArray(or) && Object.keys(rest).length === 0 ? or : [];
  const any = branches.flatMap((branch) => testOf(branch, view) ?? []);
  if (any.length > 1 && any.length === branches.length) return { any };
  return testOf(condition, view) ?? { written: condition, onMeasures };
}

function filtersOf(condition: Condition | undefined, view: View, onMeasures: boolean): Filter[] {
  return Object.entries(condition ?? {}).flatMap(([key, value]) =>
    key === 'and'
      ? [value].flat().flatMap((each) => filtersOf(each as Condition, view, onMeasures))
      : filterOf({ [key]: value }, view, onMeasures),
  );
}

function segmentOf({ field, having, top, other }: Keep, view: View): Segment {
  return {
    field,
    having: having && filterOf(having, view, true),
    top: top && { by: top.by, count: top.count, lowest: top.direction === 'ASC' },
    rest: other !== undefined,
  };
}

function sortsOf({ fields, orderBy = [] }: SavedArguments, view: View): Sort[] {
  const dimensions = fields.filter((picked) => !isMeasure(picked, view));
  // With no order of its own, a query is in the order of its dimensions.
  if (orderBy.length === 0) return dimensions.map((picked) => ({ column: aliasOf(picked), descending: false }));
  return orderBy.flatMap(({ field = '', alias, direction }) => {
    const named = dimensions.filter(({ name, part }) => (part ? `${name}_part` : name) === field).map(aliasOf);
    return (named.length > 0 ? named : [alias ?? field]).map((column) => ({
      column,
      descending: direction === 'DESC',
    }));
  });
}

/** A comparison is saved as the columns that it adds, which are known by their aliases. */
function comparisonIn(fields: Picked[], calendar: Calendar): Pick<Exploration, 'fields' | 'compare'> {
  const added = fields.filter(({ alias = '' }) => /__(earlier|change|share)$/.test(alias));
  const makes = ({ ago }: Comparison): boolean =>
    added.length > 0 && added.every((picked) => picked.ago?.count === ago?.count && picked.ago?.unit === ago?.unit);
  const compare = comparisonsOf(calendar).find(makes)?.name;
  return { compare, fields: compare ? fields.filter((picked) => !added.includes(picked)) : fields };
}

export function explorationOf(saved: SavedArguments, view: View, calendar: Calendar): Exploration {
  const { view: name, fields, where, having, keep, orderBy, with: values, fill, limit, ...others } = saved;
  const [sort, ...thenBy] = sortsOf(saved, view);
  return {
    view: name,
    ...comparisonIn(fields, calendar),
    filters: [...filtersOf(where, view, false), ...filtersOf(having, view, true)],
    segments: keep?.map((each) => segmentOf(each, view)),
    with: values && Object.fromEntries(Object.entries(values).map(([key, value]) => [key, String(value)])),
    others: Object.keys(others).length > 0 ? others : undefined,
    sort,
    thenBy: thenBy.length > 0 ? thenBy : undefined,
    fill,
    limit,
  };
}
