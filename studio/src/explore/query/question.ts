import { type Column, REST } from '../../api/answer.ts';
import { fieldOf, isTimeDimension, measureOf, type Parameter, type View } from '../../api/catalog.ts';
import { aliasOf, dimensionsOf, labelOf, measuresOf } from './columns.ts';
import { type Compared, comparedIn } from './comparisons.ts';
import { namesUsed } from './edits.ts';
import type { Exploration, Explored, Filter, Picked, Segment, Sort } from './exploration.ts';
import { allOf, type Condition, conditionOf, isOnMeasures, operandOf } from './filters.ts';
import { conditionOfKept, conditionOfStep } from './hierarchy.ts';

export const DEFAULT_LIMIT = 10_000;

export type Selection = Omit<Picked, 'label' | 'format'>;

/** The arguments of the API's `query` field. */
export type QueryArguments = NonNullable<Exploration['others']> & {
  readonly view: string;
  readonly fields: readonly Selection[];
  readonly with?: object;
  readonly where?: Condition;
  readonly keep?: readonly object[];
  readonly having?: Condition;
  readonly orderBy?: readonly object[];
  readonly fill?: boolean;
  readonly limit?: number;
};

/** A total, or the subtotals by some dimensions, and the measures that have a value there. */
export interface Level {
  readonly by: readonly string[];
  readonly measures: readonly string[];
}

/** What the studio knows of a column that the API does not. */
type Presentation = Partial<Pick<Column, 'label' | 'format' | 'compares' | 'isRank'>>;

/** An exploration in the API's terms. */
export interface Question {
  readonly query: QueryArguments;
  readonly presentations: Readonly<Record<string, Presentation>>;
  /** The dimensions of each level that is wanted. With no dimension there is none, as the one row is the total. */
  readonly totalsBy: readonly (readonly string[])[];
  /** The dimension whose values run across. */
  readonly pivot?: string;
  /** The dimension that the table shows subtotals for. */
  readonly subtotalsBy?: string;
  readonly sort?: Sort;
}

export const listsRecords = ({ others }: Exploration): boolean => Boolean(others?.records || others?.recordsOf);

function columnsOf(
  picked: Picked,
  { comparison, measures }: Compared,
  explored: Explored,
): [Selection, Presentation][] {
  const { label, format, ...selection } = picked;
  const isRank = picked.as === 'RANK';
  const own: [Selection, Presentation] = [
    selection,
    { label: labelOf(picked, explored), isRank, ...(format && { format }) },
  ];
  if (!comparison || !measures.includes(picked)) return [own];
  const column = aliasOf(picked);
  const beside = (
    as: 'earlier' | 'change' | 'share',
    given: Selection,
    shown: Presentation,
  ): [Selection, Presentation] => [
    { ...selection, alias: `${column}__${as}`, ...given },
    { ...shown, compares: { column, as } },
  ];
  const { ago } = comparison;
  const ignoringAliases = dimensionsOf(explored).map(aliasOf);
  if (!ago) return [own, beside('share', { ignoringAliases, as: 'SHARE' }, { label: 'Share' })];
  return [
    own,
    beside('earlier', { ago }, { ...own[1], label: comparison.label }),
    beside('change', { ago, as: 'PERCENT_CHANGE' }, { label: 'Change' }),
  ];
}

/** A pivot table orders the rows itself, which would change those that a saved query's `limitPer` or `offset` keeps. */
export function canPivot(explored: Explored): boolean {
  const { others } = explored.exploration;
  const picksRows = others?.limitPer || others?.offset || listsRecords(explored.exploration);
  return dimensionsOf(explored).length > 1 && measuresOf(explored).length > 0 && !picksRows;
}

export function pivotOf(explored: Explored): Picked | undefined {
  const across = dimensionsOf(explored).find((picked) => aliasOf(picked) === explored.exploration.pivot);
  return canPivot(explored) ? across : undefined;
}

export function canSubtotal(explored: Explored): boolean {
  const down = dimensionsOf(explored).length - (pivotOf(explored) ? 1 : 0);
  return down > 1 && measuresOf(explored).length > 0 && !listsRecords(explored.exploration);
}

/** The user's choice; or else in time order if there is a time, and largest first if not. */
function sortsOf({ exploration, view }: Explored, down: Selection[], measures: Selection[]): Sort[] {
  const { sort, thenBy = [] } = exploration;
  const isSortable = ({ column }: Sort): boolean =>
    [...down, ...measures].some((each) => aliasOf(each) === column) || !!measureOf(view, column);
  const chosen = (sort ? [sort, ...thenBy] : []).filter(isSortable);
  if (chosen.length > 0) return chosen;
  const time = down.find(({ name }) => isTimeDimension(view, name));
  if (time) return [{ column: aliasOf(time), descending: false }];
  return down[0] && measures[0] ? [{ column: aliasOf(measures[0]), descending: measures[0].as !== 'RANK' }] : [];
}

export function keepOf({ field, having, top, rest }: Segment, view: View): object {
  return {
    field,
    having: having && conditionOf(having, view),
    top: top && { by: top.by, count: top.count, direction: top.lowest ? 'ASC' : undefined },
    other: rest ? REST : undefined,
  };
}

export function parameterValues({ exploration, view }: Explored): object | undefined {
  const typed = ({ type }: Parameter, text: string): unknown =>
    type === 'INTERVAL' ? text : operandOf(text, type === 'INTEGER' ? 'INT' : type);
  const given = view.parameters.flatMap((parameter) => {
    const text = exploration.with?.[parameter.name];
    return text === undefined ? [] : [[parameter.name, typed(parameter, text)]];
  });
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

/** The parameters that the query's fields read, and that have neither a value nor a default. */
export function unsetParameters({ exploration, view }: Explored): Parameter[] {
  const read = namesUsed(exploration).flatMap((name) => fieldOf(view, name)?.parameters ?? []);
  return view.parameters.filter(
    ({ name, default: usual }) => read.includes(name) && usual === null && exploration.with?.[name] === undefined,
  );
}

export function whereOf(filters: readonly Filter[], explored: Explored): Condition | undefined {
  const { view, exploration } = explored;
  return allOf([
    ...filters.filter((filter) => !isOnMeasures(filter, view)).map((filter) => conditionOf(filter, view)),
    ...(exploration.trail ?? []).flatMap((step) => [
      conditionOfStep(step, explored),
      ...(step.kept ?? []).map((kept) => conditionOfKept(kept, explored)),
    ]),
  ]);
}

const unlessEmpty = <Item>(items: Item[] | undefined): Item[] | undefined => (items?.length ? items : undefined);

export function questionOf(explored: Explored): Question {
  const { exploration, view } = explored;
  const { filters, segments } = exploration;
  const compared = comparedIn(explored);
  const columnsFor = (all: Picked[]): [Selection, Presentation][] =>
    all.flatMap((picked) => columnsOf(picked, compared, explored));
  const across = pivotOf(explored);
  const dimensions = columnsFor(dimensionsOf(explored));
  const measures = columnsFor(measuresOf(explored));
  const columns = [...dimensions, ...measures];
  const fields = columns.map(([selection]) => selection);

  const pivot = across && aliasOf(across);
  const down = dimensionsOf(explored).filter((picked) => picked !== across);
  const downAliases = down.map(aliasOf);
  const subtotalsBy = exploration.subtotals && canSubtotal(explored) ? downAliases[0] : undefined;
  const sorts = sortsOf(explored, down, fields.slice(dimensions.length));
  // A subtotal follows its rows, and a line of a pivot table is made of several, so those must come together.
  const ascending = (column: string): Sort => ({ column, descending: false });
  const within = pivot
    ? [...sorts.filter(({ column }) => downAliases.includes(column)), ...downAliases.map(ascending)]
    : sorts;
  const grouping = subtotalsBy ? [within.find(({ column }) => column === subtotalsBy) ?? ascending(subtotalsBy)] : [];
  const orderBy = [...grouping, ...within]
    .filter(({ column }, index, all) => all.findIndex((other) => other.column === column) === index)
    .map(({ column, descending }) => ({
      [fields.some((field) => aliasOf(field) === column) ? 'alias' : 'field']: column,
      direction: descending ? 'DESC' : 'ASC',
    }));

  const lineLevels = subtotalsBy ? [[], [subtotalsBy]] : [[]];
  const pivotLevels = pivot ? [downAliases, ...lineLevels.map((by) => [...by, pivot])] : [];
  const hasTotals = dimensions.length > 0 && measures.length > 0 && !listsRecords(exploration);
  return {
    query: {
      view: view.name,
      fields,
      with: parameterValues(explored),
      where: whereOf(filters, explored),
      keep: unlessEmpty(segments?.map((segment) => keepOf(segment, view))),
      having: allOf(filters.filter((filter) => isOnMeasures(filter, view)).map((filter) => conditionOf(filter, view))),
      orderBy: unlessEmpty(orderBy),
      fill: (exploration.fill && fields.some(({ grain }) => grain)) || undefined,
      limit: exploration.limit ?? DEFAULT_LIMIT,
      ...exploration.others,
    },
    presentations: Object.fromEntries(columns.map(([selection, shown]) => [aliasOf(selection), shown])),
    totalsBy: hasTotals ? [...lineLevels, ...pivotLevels] : [],
    pivot,
    subtotalsBy,
    sort: sorts[0],
  };
}
