// Guesses at what a column is for, from its name and type.

import type { SurveyedColumn, SurveyedTable } from '../../db/catalog/survey.ts';
import { isNumberKind, isTimeKind, MONEY_OID } from '../../query/data-type.ts';
import { entityOf, identifier, Names, plainName } from './naming.ts';

const words = (list: string): RegExp => new RegExp(`(^|_)(${list.trim().split(/\s+/).join('|')})(_|$)`);

const SECRET = words('password passwd pwd secret token salt hash digest api_key ssn');
const PRIVATE_OR_LONG =
  words(`address\\d? street phone fax email extension postal zip birth birthday dob notes? description
  comments? body url path homepage photo picture image updated modified deleted last_update`);
const IDENTIFIES =
  /(^|_)(\w*id|ids|key|pk|fk|code|no|nr|num|number|ref|year|month|day|zip|version|rank|position|type|status)$/;
const PER_UNIT = words('price rate ratio percent pct percentage score rating age unit per avg average');
const ADDS_UP =
  words(`quantity qty units count amount total subtotal sum cents cost revenue sales profit fee tax freight
  shipping paid salary budget weight bytes duration seconds milliseconds minutes hours clicks views impressions stock spend gmv mrr arr \\w+_value$`);
const NEITHER = words('min max limit level lat latitude lon lng longitude');
/** Numbers that sort rows into groups. */
const CLASSIFIES = words('year quarter month week day weekday hour tier grade status type');
const ORDERED_TYPES = ['uuid', 'time without time zone', 'inet'];

const plain = (column: SurveyedColumn): string => plainName(column.name, 'column');

/** Some schemas start all of a table's columns alike, as in `o_orderkey` and `o_custkey`. This gives the rest. */
export function stemOf(column: SurveyedColumn, { columns }: SurveyedTable): string {
  const [prefix = ''] = /^[a-z]{1,2}_/.exec(plain(column)) ?? [];
  return columns.length > 2 && columns.every((each) => plain(each).startsWith(prefix))
    ? plain(column).slice(prefix.length)
    : plain(column);
}

const isMoney = (column: SurveyedColumn): boolean => column.type.oid === MONEY_OID;

/** Whether it can be grouped and sorted, and is fit to serve. */
export function isServable(column: SurveyedColumn): boolean {
  const { kind, sql } = column.type;
  if (kind === 'json' || kind === 'array' || SECRET.test(plain(column))) return false;
  return kind !== 'other' || column.isEnum || isMoney(column) || ORDERED_TYPES.includes(sql);
}

export function refersElsewhere(table: SurveyedTable, { name }: SurveyedColumn): boolean {
  return table.foreignKeys.some(({ columns }) => columns.includes(name));
}

/** The columns by which the rows of a child are worth grouping. */
export function descriptiveColumns(table: SurveyedTable): SurveyedColumn[] {
  return table.columns.filter((column) => {
    const { kind } = column.type;
    const isClass = kind === 'integer' && CLASSIFIES.test(plain(column)) && !ADDS_UP.test(plain(column));
    const groupsRows = kind === 'text' || kind === 'boolean' || column.isEnum || isTimeKind(kind) || isClass;
    return groupsRows && isServable(column) && !refersElsewhere(table, column) && !PRIVATE_OR_LONG.test(plain(column));
  });
}

/** The column that best names a row. */
export function labelColumn(table: SurveyedTable): SurveyedColumn | undefined {
  const texts = table.columns.filter((column) => column.type.kind === 'text' && isServable(column));
  const entity = entityOf(plainName(table.name, 'table'));
  const patterns = [
    new RegExp(`^(${entity}_)?name$`),
    /^last_name$/,
    /^(title|label)$/,
    /_(name|title|label|description)$/,
    /^code$/,
  ];
  const labels = patterns.flatMap((pattern) => texts.find((column) => pattern.test(plain(column))) ?? []);
  return labels[0] ?? texts.find((column) => plain(column) === entity && !PRIVATE_OR_LONG.test(entity));
}

/** Whether its label tells its rows apart. People share last names. */
export function isKnownByLabel(table: SurveyedTable): boolean {
  const label = labelColumn(table);
  return label !== undefined && plain(label) !== 'last_name';
}

/** A count, sums of what adds up, and averages of prices and rates. Nothing is made of keys and codes. */
export function measuresOf(table: SurveyedTable, name: string): Map<string, string> {
  const names = new Names(table.columns.flatMap((column) => [column.name, plain(column)]));
  const measures = new Map([[names.take(`${entityOf(name)}_count`, 'row_count'), 'count(*)']]);
  const numbers = table.columns.filter((column) => {
    const isKey = table.primaryKey.includes(column.name) || refersElsewhere(table, column);
    const isAmount = plain(column).endsWith('paid') || !(IDENTIFIES.test(plain(column)) || NEITHER.test(plain(column)));
    return (isNumberKind(column.type.kind) || isMoney(column)) && !isKey && isAmount && isServable(column);
  });
  for (const column of numbers) {
    const [word, sql] = [stemOf(column, table), identifier(column.name)];
    // Postgres has no average of money.
    if (PER_UNIT.test(word))
      measures.set(names.take(`average_${word}`), `avg(${sql}${isMoney(column) ? '::numeric' : ''})`);
    else if (ADDS_UP.test(word) || isMoney(column))
      measures.set(names.take(word.includes('total') ? `sum_of_${word}` : `total_${word}`), `sum(${sql})`);
  }
  const quantity = numbers.find((column) => /^(quantity|qty)$/.test(plain(column)));
  const price = numbers.find((column) => /^unit_price$/.test(plain(column)));
  if (quantity && price) {
    // As integers the product could overflow.
    const cast = price.type.kind === 'integer' ? '::numeric' : '';
    measures.set(names.take('gross_amount'), `sum(${identifier(quantity.name)} * ${identifier(price.name)}${cast})`);
  }
  return measures;
}
