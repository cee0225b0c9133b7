import type { View } from '../../../bind/generation.ts';
import { fieldsBehind } from '../../../bind/views/measure-parts.ts';
import type { Answer } from '../../../engine/api.ts';
import { MAX_RESPONSE_CHARACTERS, responseTooLarge } from '../../../engine/errors.ts';
import { LARGE_BYTES } from '../../../engine/limits/allowance.ts';
import type { JsonStyle } from '../../../formats/cells.ts';
import { jsonRowBytes } from '../../../formats/json-bytes.ts';
import { jsonRowWriter, type RowTemplate } from '../../../formats/json-rows.ts';
import type { Settings } from '../../../model/schema/settings.ts';
import { badQuery } from '../../../query/errors.ts';
import type { Query } from '../../../query/query.ts';
import { concat, enclosed, type JsonText } from '../json-text.ts';
import { LIMITS } from '../limits.ts';
import { type Selected, TYPENAME } from '../selection.ts';

/** Up to this many rows are written as a string, which is sent in one piece with the rest of the response. */
const FEW_ROWS = 100;

/** Writes a value of the response as JSON text, given an answer for each of its tile's queries. */
export type Render = (answers: readonly Answer[]) => JsonText;

/** A root field that reads data. It holds nothing of the caller's, so those who share a schema can share it. */
export interface Tile {
  readonly queries: readonly Query[];
  readonly render: Render;
}

/** What a tile may know of the model. */
export interface VisibleModel {
  readonly views: ReadonlyMap<string, View>;
  readonly settings: Settings;
}

/** Lays out a row, given a way to find the place of the column that has an alias. */
export type Layout = (placeOf: (alias: string) => number) => RowTemplate;

/** Picks one query's answer. */
export type AnswerOf = (answers: readonly Answer[]) => Answer;

export function addQuery(queries: Query[], query: Query): AnswerOf {
  if (queries.length === LIMITS.queriesPerField) {
    throw badQuery(`One root field may have at most ${LIMITS.queriesPerField} of rows, total, subtotals and records.`);
  }
  const index = queries.push(query) - 1;
  return (answers) => answers[index] as Answer;
}

/** A field that one of the caller's profiles hides narrows the whole answer, and not only the part that selects it. */
export function asOneAnswer(queries: readonly Query[], view: View | undefined): readonly Query[] {
  const used = queries.map((query) => (view ? fieldsBehind(query, view) : []));
  const all = [...new Set(used.flat())];
  return queries.map((query, index) => {
    const answeredWith = all.filter((field) => !used[index]?.includes(field));
    return answeredWith.length > 0 ? { ...query, answeredWith } : query;
  });
}

export function renderObject(members: readonly Selected[], renderOf: (member: Selected) => Render): Render {
  const parts = members.map((member, index) => ({
    label: `${index ? ',' : ''}"${member.key}":`,
    render: member.name === TYPENAME ? () => `"${member.parent.name}"` : renderOf(member),
  }));
  return (answers) => {
    let text: JsonText = '{';
    for (const { label, render } of parts) text = concat(text, concat(label, render(answers)));
    return concat(text, '}');
  };
}

/** The rows of an answer with commas between them. The text is kept beside the rows in the engine's cache. */
export function renderRows(answerOf: AnswerOf, layout: Layout, { exact_numbers }: Settings): Render {
  return (answers) => {
    const answer = answerOf(answers);
    const template = layout((alias) => answer.columns.findIndex((column) => column.alias === alias));
    const style = { timeZone: answer.plan.timeZone, numbersAsStrings: exact_numbers === 'strings' };
    const key = `json ${exact_numbers} ${template.join('\n')}`;
    const text = answer.rendered(key, () => joinRows(answer, template, style));
    return typeof text === 'string' ? text : [text];
  };
}

function joinRows({ rows, columns, bytes }: Answer, template: RowTemplate, style: JsonStyle): string | Buffer {
  if (rows.length <= FEW_ROWS && bytes < LARGE_BYTES)
    return rows.map(jsonRowWriter(template, columns, style)).join(',');
  const text = jsonRowBytes(rows, template, columns, style, MAX_RESPONSE_CHARACTERS);
  if (!text) throw responseTooLarge();
  return text;
}

export function renderList(answerOf: AnswerOf, layout: Layout, settings: Settings): Render {
  const rows = renderRows(answerOf, layout, settings);
  return (answers) => enclosed('[', rows(answers), ']');
}

/** `rowCount` or `hasMore`. */
export function renderPaging(answerOf: AnswerOf, name: string): Render {
  return (answers) => String(name === 'rowCount' ? answerOf(answers).rowCount : answerOf(answers).hasMore);
}

/** The query whose answer has `hasMore`, and `rowCount` if that is selected. It reads one row if no more are needed. */
export function pagedQuery(query: Query, members: readonly Selected[]): Query {
  const has = (...names: string[]): boolean => members.some((member) => names.includes(member.name));
  const counted = has('rowCount') ? { ...query, countRows: true } : query;
  return has('rows', 'records', 'hasMore') ? counted : { ...counted, limit: 1 };
}
