// What a query means, computed row by row with no thought for speed. It shares no code with the planner.
import {
  add,
  daysByParts,
  instantOf,
  isListed,
  partOf,
  rangeOf,
  startOf,
  stretchesByParts,
  stretchOf,
  wallOf,
} from './calendar.ts';
import { fieldOf } from './fields.ts';
import { compareTuples, fieldsOfMeasure, measureValue } from './measures.ts';
import { rowReader } from './rows.ts';
import { PARAMETERS } from './sequences.ts';
import { pathBetween, plainPath, tableOf } from './world.ts';

export class Refusal extends Error {}

const subjects = (filter, underNone = true) => {
  if (!filter || (filter.kind === 'none' && !underNone)) return [];
  return filter.subject
    ? [filter.subject]
    : (filter.filters ?? [filter.filter]).flatMap((each) => subjects(each, underNone));
};
const conjuncts = (filter) => (filter.kind === 'and' ? filter.filters.flatMap(conjuncts) : [filter]);
const tablesOf = (fields) => fields.map(({ name }) => fieldOf(name).table);
const isTime = (filter) => filter.kind === 'test' && fieldOf(filter.subject.name).type === 'time';
const distinct = (tuples) => [...new Map(tuples.map((tuple) => [JSON.stringify(tuple), tuple])).values()];
const dateText = (wall) => new Date(wall).toISOString().slice(0, 10);

function holds(value, { operator, value: operand, values, isNull }) {
  if (operator === 'isNull') return (value === null) === isNull;
  if (value === null) return operator === 'ne' || operator === 'notIn';
  const typed = (text) => (typeof value === 'number' ? Number(text) : text);
  if (values) return values.map(typed).includes(value) === (operator === 'in');
  const other = typed(operand);
  return { eq: value === other, ne: value !== other, gt: value > other, gte: value >= other, lte: value <= other }[
    operator
  ];
}

function viewerOf(world, caller, fields) {
  const everything = { rules: {}, masked: [], hidden: [] };
  if (caller.profiles.includes('baseview:admin')) return { anyOf: [everything], allOf: [], claims: {} };
  const hides = (profile, { name }) =>
    fieldOf(name).secret && profile.hidden.includes(tableOf(world, fieldOf(name).table).name);
  const own = world.profiles.filter(({ name }) => caller.profiles.includes(name));
  const allOf = world.profiles.filter(({ always }) => always);
  const isAbsent = (field) =>
    own.every((profile) => hides(profile, field)) || allOf.some((profile) => hides(profile, field));
  if (fields.some(isAbsent)) throw new Refusal('BAD_QUERY');
  const anyOf = own.filter((profile) => !fields.some((field) => hides(profile, field)));
  if (anyOf.length === 0) throw new Refusal('FORBIDDEN');
  return { anyOf, allOf, claims: caller.claims };
}

const isMeasure = ({ kind }) => kind === 'measure' || kind === 'calculation';
const expressionsOf = ({ columns, having, orderBy = [] }) => [
  ...columns.map(({ expression }) => expression),
  ...subjects(having),
  ...orderBy.map(({ by }) => by),
];

/** The label of the group that a segment makes of the rest. */
const REST = 'the rest';

function selectionOf({ field, having, top }, { where, timeZone }) {
  const orderBy = top && [{ by: { kind: 'measure', name: top.by }, descending: top.descending }];
  return {
    columns: [{ expression: { kind: 'field', name: field } }],
    where,
    timeZone,
    having,
    orderBy,
    limit: top?.count,
  };
}

export function evaluate(world, query, caller) {
  const { keep = [], cell = [], recordsOf } = query;
  const used = [query, ...keep.map((each) => selectionOf(each, query))]
    .flatMap(expressionsOf)
    .flatMap((each) => (isMeasure(each) ? [...fieldsOfMeasure(each), ...subjects(each.arguments?.where)] : each));
  const drilled = [...cell.map(({ dimension }) => dimension), ...(recordsOf ? [{ name: recordsOf }] : [])];
  const viewer = viewerOf(world, caller, [...used, ...drilled, ...subjects(query.where)]);
  const parameters = { least: PARAMETERS.least.default, gap: PARAMETERS.gap.default, ...query.with };
  return answer(world, query, rowReader(world, viewer, parameters));
}

/** A segment as a filter on its field. Without `top`, even a value that has no group may pass. */
function segmentOf(world, keep, query, reader) {
  const { rows, passes } = answer(world, selectionOf(keep, query), reader);
  const keeps = (value) => (keep.top ? rows.some(([kept]) => kept === value) : passes([value]));
  return { kind: 'segment', subject: { kind: 'field', name: keep.field }, keeps };
}

function answer(world, query, reader) {
  const { baseRows, joinTo } = reader;
  const expressions = query.columns.map(({ expression }) => expression);
  const listed = expressions.filter((each) => !isMeasure(each));
  const dimensions = query.recordsOf ? query.cell.map(({ dimension }) => dimension) : listed;
  const measures = expressionsOf(query).filter(isMeasure);
  const segments = (query.keep ?? []).filter(
    ({ field, other }) =>
      !other || (!(query.records && !query.recordsOf) && dimensions.some(({ name }) => name === field)),
  );
  const filters = [
    ...conjuncts(query.where),
    ...segments.filter(({ other }) => !other).map((keep) => segmentOf(world, keep, query, reader)),
  ];
  const gathering = segments.filter(({ other }) => other).map((keep) => segmentOf(world, keep, query, reader));
  const axis = dimensions.find(({ kind }) => kind === 'grain');
  const parts = axis ? [] : dimensions.filter(({ kind }) => kind === 'part');
  const [lower, upper] = rangeOf(filters.filter(isTime).map(({ test }) => test));

  function fieldValue(row, name) {
    const { table, of, type } = fieldOf(name);
    const value = row[table] ? of(row[table].seen) : null;
    const instant = type === 'time' && value !== null && instantOf(value, tableOf(world, table), world);
    return instant ? wallOf(instant, query.timeZone ?? world.zone) : value;
  }

  function labelOf({ kind, grain, part }, value) {
    if (value === null || kind === 'field') return value;
    return kind === 'part' ? partOf(value, part) : dateText(startOf(value, grain, world));
  }
  const ownLabels = (row, selected) => selected.map((each) => labelOf(each, fieldValue(row, each.name)));
  const gathered = ({ name }, label) =>
    gathering.some(({ subject, keeps }) => subject.name === name && !keeps(label)) ? REST : label;
  const groupOf = (row, selected) => ownLabels(row, selected).map((label, index) => gathered(selected[index], label));

  function satisfies(base, row, filter) {
    if (filter.kind === 'and') return filter.filters.every((each) => satisfies(base, row, each));
    if (filter.kind === 'or') return filter.filters.some((each) => satisfies(base, row, each));
    if (filter.kind === 'not') return !satisfies(base, row, filter.filter);
    if (filter.kind === 'none')
      return !childrenFor(base, row, filter.filter).some((each) => satisfies(base, each, filter.filter));
    const value = fieldValue(row, filter.subject.name);
    if (filter.kind === 'segment') return filter.keeps(value);
    if (!isTime(filter)) return holds(value, filter.test);
    const [start, end] = rangeOf([filter.test]);
    return value !== null && start <= value && value < end;
  }

  function childrenFor(base, row, filter) {
    const tables = tablesOf(subjects(filter));
    const step = pathBetween(world, base, tables[0]).find(({ down }) => down);
    const children = joinTo(base, { [base]: row[base] }, tables);
    return step ? children.filter((child) => child[step.to]) : children;
  }

  function rowsOf(base, tables, conditions) {
    const own = world.filtered && {
      kind: 'test',
      subject: { name: `${world.filtered}_kind` },
      test: { operator: 'ne', value: 'c' },
    };
    const all = own ? [own, ...conditions] : conditions;
    const needed = [...tables, ...tablesOf(all.flatMap((each) => subjects(each, false)))];
    return baseRows(base)
      .flatMap((row) => joinTo(base, row, needed))
      .filter((row) => all.every((each) => satisfies(base, row, each)));
  }

  function candidates(tables) {
    const found = world.bases.filter((base) => tables.every((table) => pathBetween(world, base, table)));
    if (found.length === 0) throw new Refusal('UNRELATED_FIELDS');
    return found;
  }
  const ownTables = tablesOf([...dimensions, ...filters.flatMap((each) => subjects(each))]);

  function cutsMonths(home, selected, applied, { time, ago, rolling, toDate }) {
    const field = `${home}_at`;
    const isShort = (unit) => /DAY|WEEK/.test(unit) || isListed(unit);
    const bounds = applied
      .filter((each) => isTime(each) && each.subject.name === field)
      .flatMap(({ test }) => rangeOf([test]));
    return (
      tableOf(world, home).isMonthly &&
      (selected.some(({ name, grain, part }) => name === field && isShort(grain ?? part)) ||
        bounds.some((bound) => Number.isFinite(bound) && startOf(bound, 'MONTH', world) !== bound) ||
        (time === field && [ago?.unit, rolling?.unit, toDate].some(isShort)))
    );
  }

  const sortable = (group, by = dimensions) =>
    group.flatMap((value, index) => [
      Number(value === REST),
      value !== null && fieldOf(by[index].name).reversed ? -value.charCodeAt(0) : value,
    ]);
  const byDimensions = (a, b) => compareTuples(sortable(a), sortable(b));

  /** With no grain, the periods are the groups of as many parts as make unbroken stretches, from the coarsest on. */
  function periodsOfParts({ ago, rolling, toDate }) {
    const names = (some) => some.map(({ part }) => part);
    const tried = parts.map((_, index) => parts.slice(0, parts.length - index));
    const moving = tried.find((some) => stretchesByParts([lower, upper], names(some))) ?? [];
    if (moving.length < parts.length && (rolling || toDate)) throw new Refusal('BAD_QUERY');
    if (moving.length > 0) return { moving, stretches: stretchesByParts([lower, upper], names(moving)) };
    const moved = daysByParts(
      [lower, upper].map((bound) => add(bound, -ago.count, ago.unit)),
      names(parts),
    );
    for (const [key, days] of daysByParts([lower, upper], names(parts))) {
      if (days.join() === moved.get(key)?.join()) throw new Refusal('BAD_QUERY');
    }
    return { moving };
  }

  /** One measure with one set of arguments: rules 1 to 4. `finer` are the dimensions of an `over`. */
  function reading(name, args, finer = []) {
    const { table: home, of } = fieldOf(name);
    const kept = dimensions.filter((each) => !args.ignoring?.includes(each.name));
    const applied = filters.filter(
      (each) => !subjects(each).every((subject) => args.ignoringFilters?.includes(subject.name)),
    );
    const tables = [
      home,
      ...tablesOf([...kept, ...finer, ...applied.flatMap((each) => subjects(each)), ...subjects(args.where)]),
    ];
    const able = candidates(tables);
    const base =
      able.find((each) => each === home) ??
      able.find((each) => tables.every((table) => plainPath(world, each, table))) ??
      able[0];
    const time =
      (args.ago ?? args.rolling ?? args.toDate ?? args.atStartOf) &&
      (axis ?? parts[0] ?? filters.find(isTime).subject).name;
    const { moving = [], stretches } = time && parts.length > 0 ? periodsOfParts(args) : {};
    const isMoving = (each) => each.name === time && (axis || moving.includes(each));
    const joined = [
      home,
      ...tablesOf([...kept, ...finer, ...subjects(args.where, false), ...(time ? [{ name: time }] : [])]),
    ];
    const rows = rowsOf(base, joined, time ? applied.filter((each) => !isTime(each)) : applied);
    const plain = kept.filter((each) => !isMoving(each));

    if (cutsMonths(home, kept, applied, time ? { ...args, time } : {}))
      return { base, value: () => null, makesRows: false };

    function inPeriod(start) {
      const end = axis
        ? add(start, 1, axis.grain)
        : stretches?.get(moving.map((each) => labelOf(each, start)).join())[1];
      const first = args.atStartOf && startOf(start, args.atStartOf, world);
      const own = end === undefined ? [lower, upper] : [Math.max(start, lower), Math.min(end, upper)];
      const [from, to] = stretchOf(args.atStartOf ? [first, add(first, 1, axis.grain)] : own, args, world, axis?.grain);
      return rows.filter(
        (row) => fieldValue(row, time) !== null && from <= fieldValue(row, time) && fieldValue(row, time) < to,
      );
    }

    function rowsIn(group) {
      const labels = (axis ? [axis] : moving).map((each) => group[dimensions.indexOf(each)]);
      const start = axis ? Date.parse(labels[0]) : stretches?.get(labels.join())?.[0];
      const own = JSON.stringify(plain.map((each) => group[dimensions.indexOf(each)]));
      const inWindow = labels.includes(null) ? [] : time && inPeriod(start);
      return (time ? inWindow : rows).filter((row) => JSON.stringify(groupOf(row, plain)) === own);
    }
    const finerGroups = (group) => rowsIn(group).map((row) => ownLabels(row, finer));

    /** Each row of the home once. Where one is both masked and not, the real value is the one counted. */
    function homeRows(group, finerGroup = []) {
      const passing = rowsIn(group).filter(
        (row) =>
          JSON.stringify(ownLabels(row, finer)) === JSON.stringify(finerGroup) &&
          row[home] &&
          (!args.where || satisfies(base, row, args.where)),
      );
      const byMask = passing.map((row) => row[home]).sort((a, b) => Number(b.isMasked) - Number(a.isMasked));
      return [...new Map(byMask.map(({ row, seen }) => [row, seen])).values()];
    }
    const value = (group, finerGroup) => of(homeRows(group, finerGroup));

    function groups(periods, times) {
      if (!time) return rows.map((row) => groupOf(row, dimensions));
      const label = (row, start) =>
        dimensions.map((each) => (isMoving(each) ? labelOf(each, start) : groupOf(row, [each])[0]));
      const last = Number.isFinite(upper) ? upper : Math.max(...times.filter((each) => each !== null));
      const starts = stretches && [...stretches.values()].map(([start]) => start).filter((start) => start <= last);
      return (periods ?? starts ?? [undefined]).flatMap((start) => inPeriod(start).map((row) => label(row, start)));
    }
    const makesRows = kept.length === dimensions.length && applied.length === filters.length;
    return { base, rows, value, homeRows, finerGroups, groups, makesRows };
  }

  function periodsBetween(times) {
    const known = times.filter((time) => time !== null);
    const [first, last] = [
      Number.isFinite(lower) ? lower : Math.min(...known),
      Number.isFinite(upper) ? upper - 1 : Math.max(...known),
    ];
    const periods = [];
    if (!Number.isFinite(first) || lower >= upper) return periods;
    for (let start = startOf(first, axis.grain, world); start <= last; start = add(start, 1, axis.grain))
      periods.push(start);
    return periods;
  }

  if (query.recordsOf) {
    const { of, counts = (rows) => rows } = fieldOf(query.recordsOf);
    const { homeRows } = reading(query.recordsOf, {});
    if (!homeRows) throw new Refusal('BAD_QUERY');
    const typed = ({ dimension, value }) =>
      value && fieldOf(dimension.name).type === 'number' ? Number(value) : value;
    const counted = counts(homeRows(query.cell.map((each) => (each.isOther ? REST : typed(each)))));
    const records = counted.map((row) => [...listed.map(({ name }) => fieldOf(name).of(row)), of([row])]);
    return page(records.sort(compareTuples), query);
  }

  if (query.records) {
    const [base] = candidates(ownTables);
    const rows = rowsOf(base, tablesOf(dimensions), filters).map((row) => [
      row[base].row.id,
      ...groupOf(row, dimensions),
    ]);
    return page(
      distinct(rows)
        .map((row) => row.slice(1))
        .sort(byDimensions),
      query,
    );
  }

  const readings = [];
  const around = {
    dimensions,
    sortable,
    read: (...call) => readings[readings.push(reading(...call)) - 1],
    groups: () => all,
  };
  const valueFor = new Map(measures.map((measure) => [measure, measureValue(measure, around)]));

  // Rules 5 and 6.
  let making = readings.filter(({ makesRows }) => makesRows);
  if (making.length === 0 && dimensions.length > 0) {
    const able = candidates(ownTables);
    const rows = rowsOf(
      readings.find(({ base }) => able.includes(base))?.base ?? able[0],
      tablesOf(dimensions),
      filters,
    );
    making = [{ rows, groups: () => rows.map((row) => groupOf(row, dimensions)) }];
  }
  const timeField = (axis ?? parts[0])?.name;
  const times = timeField && making.flatMap(({ rows }) => rows.map((row) => fieldValue(row, timeField)));
  const periods = axis && periodsBetween(times);
  let groups = dimensions.length > 0 ? distinct(making.flatMap((each) => each.groups(periods, times ?? []))) : [[]];
  if (query.fill) {
    const labels = groups.map((group) => group[dimensions.indexOf(axis)]).map((label) => label && Date.parse(label));
    const combinations = dimensions.every(({ name }) => name === axis.name) ? [[]] : groups;
    const filled = (group, start) =>
      dimensions.map((each, index) => (each.name === axis.name ? labelOf(each, start) : group[index]));
    groups = distinct([
      ...groups,
      ...periodsBetween(labels).flatMap((start) => combinations.map((group) => filled(group, start))),
    ]);
  }

  const all = groups;
  const passes = (group) => !query.having || holds(valueFor.get(query.having.subject)(group), query.having.test);
  groups = groups.filter(passes);
  groups.sort(byDimensions);
  for (const { by, descending } of query.orderBy ?? []) {
    const keys = new Map(groups.map((group) => [group, valueFor.get(by)(group)]));
    const key = (group) => (keys.get(group) === null ? null : keys.get(group) * (descending ? -1 : 1));
    groups.sort((a, b) => compareTuples([key(a)], [key(b)]));
  }
  if (query.limitPer) {
    const earlier = (group, index) => groups.slice(0, index).filter((other) => other[0] === group[0]).length;
    groups = groups.filter((group, index) => earlier(group, index) < query.limitPer.count);
  }
  const { rows, rowCount } = page(groups, query);
  const shown = ({ name }, label) => {
    const { other } = segments.find((keep) => keep.field === name && keep.other) ?? {};
    return other && label !== null ? String(label === REST ? other : label) : label;
  };
  const cell = (expression, group) =>
    isMeasure(expression) ? valueFor.get(expression)(group) : shown(expression, group[dimensions.indexOf(expression)]);
  return { rows: rows.map((group) => expressions.map((expression) => cell(expression, group))), rowCount, passes };
}

function page(rows, { offset = 0, limit = Infinity, countRows }) {
  return { rows: rows.slice(offset, offset + limit), rowCount: countRows ? rows.length : undefined };
}
