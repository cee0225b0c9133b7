import type { AnswerColumn, Row } from '../engine/api.ts';
import type { TypeKind } from '../query/data-type.ts';
import { type CellWriter, type JsonStyle, jsonWriter } from './cells.ts';

/** The JSON text of one row: fixed text, and the places of the columns that go between it. */
export type RowTemplate = readonly (string | number)[];

/** A member's value is a column's place, or fixed JSON text. */
export function objectTemplate(members: readonly (readonly [key: string, value: number | string])[]): RowTemplate {
  return ['{', ...members.flatMap(([key, value], index) => [`${index ? ',' : ''}${JSON.stringify(key)}:`, value]), '}'];
}

export function listTemplate(values: readonly (number | string)[]): RowTemplate {
  return ['[', ...values.flatMap((value, index) => (index ? [',', value] : [value])), ']'];
}

interface Cell {
  readonly before: string;
  readonly place: number;
  readonly kind: TypeKind;
  readonly write: CellWriter;
}

/** A template as its values, each with the fixed text before it, and the text after the last. */
export function cellsOf(
  template: RowTemplate,
  columns: readonly AnswerColumn[],
  style: JsonStyle,
): { cells: Cell[]; after: string } {
  const cells: Cell[] = [];
  let fixed = '';
  for (const piece of template) {
    const column = typeof piece === 'number' ? columns[piece] : undefined;
    if (column && typeof piece === 'number') {
      cells.push({ before: fixed, place: piece, kind: column.type.kind, write: jsonWriter(column.type, style) });
      fixed = '';
    } else fixed += piece;
  }
  return { cells, after: fixed };
}

export function jsonRowWriter(
  template: RowTemplate,
  columns: readonly AnswerColumn[],
  style: JsonStyle,
): (row: Row) => string {
  const { cells, after } = cellsOf(template, columns, style);
  return (row) => {
    let text = '';
    for (const { before, place, write } of cells) {
      const value = row[place];
      text += before + (value === null || value === undefined ? 'null' : write(value));
    }
    return text + after;
  };
}
