import type { ModelPath } from '../../model/model.ts';
import { isSequence, type JoinConfig } from '../../model/schema/joins.ts';
import { certain } from '../../query/collections.ts';
import { type DataType, isTimeKind, TYPES } from '../../query/data-type.ts';
import { type Binder, type Bound, combine, type Typed } from '../binder.ts';
import { asWrittenIn } from '../calendars/timestamp-zone.ts';
import { placeholder, RejectedSql } from '../describe.ts';
import { fault, Pending } from '../faults.ts';
import type { Join, RowReference } from '../generation.ts';
import type { Outline, Written } from '../outlines.ts';
import { outlineOf, physicalOf } from '../routes.ts';
import { followsForeignKey } from '../tables/foreign-keys.ts';
import { worthwhileLookUps } from '../tables/look-ups.ts';
import { requireColumns } from '../tables/read-tables.ts';
import type { Site, Task } from '../tasks.ts';
import { bindRow, ownRows } from './rows.ts';
import { bindSequence } from './sequences.ts';

type Value = Typed<RowReference>;

export function bindJoin(binder: Binder, child: Outline, parent: string, asker: Site): Promise<Bound<Join>> {
  return binder.joins.once(child.name, parent, asker, async (task) => {
    const written = certain(child.joins.get(parent), `the join from ${child.name} to ${parent}`);
    const site = { at: written.at, task };
    if (written.on !== child.name) await bindJoin(binder, outlineOf(binder, written.on, site), parent, site);
    return joinOf(binder, child, outlineOf(binder, parent, site), written, task);
  });
}

async function joinOf(
  binder: Binder,
  child: Outline,
  parent: Outline,
  written: Written<JoinConfig>,
  task: Task,
): Promise<Bound<Join>> {
  const { config, at } = written;
  physicalOf(child);
  const value = async (text: string, place: ModelPath): Promise<Value> => {
    const typed = await bindRow(binder, child, text, { at: place, task }, written);
    if (typed.uses.sequenced && !isSequence(config)) {
      throw fault({ at: place }, 'This join cannot read a row that "after" or "before" finds', 'Join from that table.');
    }
    if (typed.uses.aggregated.length === 0) return typed;
    throw fault({ at: place }, 'A join cannot use a dimension that is made from a measure');
  };
  const [values, asOf] = await Promise.all([
    Promise.all(config.by.map((text, index) => value(text, [...at, 'by', index]))),
    config.as_of === undefined ? undefined : value(config.as_of, [...at, 'as_of']),
  ]);
  const to = parentColumns(parent, written);
  const physical = physicalOf(parent);
  const stored = to.map((column) => physical.columns.get(column));
  const byDay = values.map((each, index) => (stored[index]?.kind === 'date' ? asDate(each) : each));
  const by = byDay.map((each, index) => asWrittenIn(stored[index], each, binder.model.settings));
  const compare = (each: Value, operator: string, column: string | undefined, place: ModelPath) =>
    requireComparable(binder, each, operator, parent, column ?? '', place);
  await Promise.all([
    ...by.flatMap((each, index) => {
      const place = [...at, 'by', index];
      return index < to.length
        ? compare(each, '=', to[index], place)
        : config.between?.map((end) => compare(each, '<', end, place));
    }),
    asOf && checkAsOf(parent, asOf.type, [...at, 'as_of']),
  ]);
  const comparedAs = to.map((column, index) =>
    looseComparison(certain(by[index], 'a value to match').type, physical.columns.get(column)),
  );
  const uses = combine([...by.map((each) => each.uses), asOf?.uses ?? {}, ownRows(child), ownRows(parent)]);
  if (isSequence(config)) {
    const sequence = await bindSequence(binder, child, parent, written, { by, to, comparedAs }, task);
    return { value: sequence.value, uses: combine([uses, sequence.uses]) };
  }
  const exact = to.filter((_, index) => !comparedAs[index]);
  const templates = by.map(({ template }) => template);
  const provenUnique = physical.unique.some((set) => set.every((column) => exact.includes(column)));
  const join: Join = {
    parent: parent.name,
    by: templates,
    hasForeignKey: followsForeignKey(child, templates, parent, to),
    to,
    comparedAs,
    isByDay: byDay.some((each, index) => each !== values[index]),
    between: config.between,
    asOf: asOf && { expression: asOf.template, type: asOf.type },
    provenUnique,
    lookUps: config.between ? undefined : await worthwhileLookUps(binder.describer, physical, to, provenUnique),
  };
  return { value: join, uses };
}

function parentColumns(parent: Outline, { config, at }: Written<JoinConfig>): readonly string[] {
  const physical = physicalOf(parent);
  const matched = config.by.length - (config.between ? 1 : 0);
  const to = config.to ?? (matched === 0 ? [] : physical.key);
  if (to.length === 0 && matched > 0) {
    const hint = `Give "${parent.modelTable.name}" a "key", or name its unique columns here with "to".`;
    throw fault({ at, within: 'key' }, `"${parent.name}" has no key to join to`, hint);
  }
  if (to.length !== matched) {
    const hint = config.between
      ? 'In a range join, "by" ends with one more value: the one that the range must hold.'
      : undefined;
    const columns = `${to.length} column(s) of "${parent.name}": ${to.join(', ')}`;
    throw fault({ at }, `This join gives ${matched} value(s) to match the ${columns}`, hint);
  }
  requireColumns(physical, parent.name, to, [...at, 'to']);
  requireColumns(physical, parent.name, config.between ?? [], [...at, 'between']);
  return to;
}

/**
 * The type that Postgres converts the parent's column to, if distinct values can become equal there, so that a unique
 * index on the column proves nothing. Example: two large bigints that are the same double precision.
 */
function looseComparison(type: DataType, stored: DataType | undefined): string | undefined {
  if (type.looseCollation && stored?.kind === 'text' && type.looseCollation !== stored.looseCollation) {
    return `text collate ${type.looseCollation}`;
  }
  if (type.sql === 'bpchar' && stored?.sql === 'character varying') return type.sql;
  if (type.kind === 'float' && (stored?.kind === 'bigint' || stored?.kind === 'decimal')) return TYPES.float.sql;
  return type.kind === 'timestamptz' && stored?.kind === 'timestamp' ? type.sql : undefined;
}

/** Compared as it is, a time would match a date only at midnight. Its day is taken in the model's time zone. */
function asDate(value: Value): Value {
  if (value.type.kind !== 'timestamp' && value.type.kind !== 'timestamptz') return value;
  return { ...value, template: ['(', ...value.template, ')::date'], type: TYPES.date };
}

async function requireComparable(
  binder: Binder,
  value: Value,
  operator: string,
  parent: Outline,
  column: string,
  at: ModelPath,
): Promise<void> {
  const { columns, provisional } = physicalOf(parent);
  const type = columns.get(column) ?? value.type;
  try {
    await binder.describer.typeOf(`${placeholder(value.type)} ${operator} ${placeholder(type)}`);
  } catch (error) {
    if (!(error instanceof RejectedSql)) throw error;
    const message = `A value of type ${value.type.sql} cannot be compared with ${parent.name}.${column}, which is ${type.sql}`;
    if (value.uses.provisional || provisional?.has(column)) throw new Pending(message.replace(/^A/, 'a'));
    throw fault({ at }, message, `Check the column, or cast it with ::${type.sql}.`);
  }
}

async function checkAsOf(parent: Outline, type: DataType, at: ModelPath): Promise<void> {
  if (!physicalOf(parent).versions) {
    const hint = 'Give it "valid: [from, to]" or "history: true".';
    throw fault({ at }, `"as_of" needs versions, and "${parent.name}" has none`, hint);
  }
  if (!isTimeKind(type.kind)) throw fault({ at }, `"as_of" must be a date or a time, but its type is ${type.sql}`);
}
