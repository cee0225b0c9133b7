// Binds a join to the nearest row in time.
import type { JoinConfig } from '../../model/schema/joins.ts';
import { certain } from '../../query/collections.ts';
import { type DataType, isCitext, isTimeKind, TYPES } from '../../query/data-type.ts';
import { isInterval, PARAMETER_TYPES } from '../../query/parameters.ts';
import { quoteLiteral } from '../../sql/print.ts';
import { type Binder, type Bound, combine, type Typed } from '../binder.ts';
import { fault } from '../faults.ts';
import type { Join, RowReference } from '../generation.ts';
import type { Outline, Written } from '../outlines.ts';
import { physicalOf } from '../routes.ts';
import type { Task } from '../tasks.ts';
import { bindRow } from './rows.ts';

type Value = Typed<RowReference>;

/** The columns that a sequence matches, bound as those of any join are. */
export interface Matched extends Pick<Join, 'to' | 'comparedAs'> {
  readonly by: readonly Value[];
}

export async function bindSequence(
  binder: Binder,
  child: Outline,
  parent: Outline,
  written: Written<JoinConfig>,
  { by, to, comparedAs }: Matched,
  task: Task,
): Promise<Bound<Join>> {
  const { config, at } = written;
  const { key, provenKey, columns, relation } = physicalOf(parent);
  if (key.length === 0 && !provenKey) {
    const message = `"${parent.name}" has no key, which is needed to choose among rows of the same time`;
    throw fault({ at, within: 'key' }, message, `Give "${parent.modelTable.name}" a "key". It can be several columns.`);
  }
  const value = async (outline: Outline, property: 'after' | 'before' | 'time' | 'within'): Promise<Value> => {
    const [site, text] = [{ at: [...at, property], task }, certain(config[property], property)];
    const isLength = property === 'within';
    if (isLength && isInterval(text)) {
      return { template: [`interval ${quoteLiteral(text)}`], type: PARAMETER_TYPES.interval.type, uses: combine([]) };
    }
    const hint = 'Write a length such as "7 days", or SQL that gives an interval, such as a parameter of that type.';
    if (isLength && /^-?[\d.]+ *[a-z]*$/i.test(text)) throw fault(site, `"${text}" is not a length of time`, hint);
    const typed = await bindRow(binder, outline, text, site, outline === child ? written : { on: parent.aliasOf });
    if (typed.uses.aggregated.length > 0)
      throw fault(site, 'A join cannot use a dimension that is made from a measure');
    if (isLength ? typed.type.kind === 'interval' : isTimeKind(typed.type.kind)) return typed;
    const expected = isLength ? 'a length of time' : 'a date or a time';
    throw fault(
      site,
      `"${property}" must be ${expected}, but its type is ${typed.type.sql}`,
      isLength ? hint : undefined,
    );
  };
  const direction = config.after === undefined ? 'before' : 'after';
  const [start, time, within] = await Promise.all([
    value(child, direction),
    value(parent, 'time'),
    config.within === undefined ? undefined : value(child, 'within'),
  ]);
  const type = [start, time].some((each) => each.type.kind === 'timestamptz') ? TYPES.timestamptz : TYPES.timestamp;
  const sign = direction === 'after' ? '+' : '-';
  const own = physicalOf(child).relation;
  const identity = provenKey ?? key;
  const join: Join = {
    parent: parent.name,
    by: [],
    to: identity,
    comparedAs: [],
    isByDay: false,
    provenUnique: provenKey !== undefined,
    hasForeignKey: false,
    sequence: {
      // Postgres compares citext with text as text, so values that differ in case must stay apart.
      by: by.map((each, index) =>
        isCitext(each.type) && !isCitext(columnType(index)) ? cast(each, TYPES.text) : each.template,
      ),
      to,
      comparedAs,
      direction,
      start: cast(start, type),
      limit: within && ['(', ...cast(start, type), `) ${sign} (`, ...within.template, ')'],
      time: { expression: time.template, type: time.type },
      type,
      ties: [...new Set([...key, ...identity])],
      isWithinTable:
        (child.aliasOf ?? child.name) === (parent.aliasOf ?? parent.name) ||
        (own !== undefined && own.schema === relation?.schema && own.name === relation.name),
      suitsIndex: by.every((each, index) => !comparedAs[index] && areAlike(each.type, columnType(index))),
    },
  };
  return { value: join, uses: combine([start.uses, time.uses, within?.uses ?? {}, { sequenced: true }]) };

  function columnType(index: number): DataType {
    return certain(columns.get(to[index] ?? ''), 'a matched column');
  }
}

function cast({ template, type }: Value, to: DataType): Value['template'] {
  return type.oid === to.oid ? template : ['(', ...template, `)::${to.sql}`];
}

/** Whether Postgres compares the two without converting the column, which would keep it from using an index. */
function areAlike(value: DataType, column: DataType): boolean {
  const isWhole = ({ kind }: DataType): boolean => kind === 'integer' || kind === 'bigint';
  const isText = ({ sql }: DataType): boolean => sql === 'text' || sql === 'character varying';
  return value.oid === column.oid || [isWhole, isText].some((test) => test(value) && test(column));
}
