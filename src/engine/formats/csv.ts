import { stringify } from 'csv-stringify/sync';
import { isNumberKind, isTimeKind } from '../../query/data-type.ts';
import type { AnswerColumn, AnswerStream } from '../api.ts';
import { type CellWriter, textWriter } from './cells.ts';

/** Spreadsheets run a cell that starts so, also after blanks and in the full-width forms. */
const STARTS_FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
/** A semicolon or a tab separates cells in some locales, where the text after it could start a formula. */
const OPTIONS = { quoted_match: /^$|[;\t\r]/ };

export async function* writeCsv({ columns, timeZone, batches }: AnswerStream): AsyncIterable<string> {
  const writers = columns.map((column) => csvWriter(column, timeZone));
  let header = stringify([columns.map((column) => defuse(column.alias))], OPTIONS);
  for await (const batch of batches) {
    const records = batch.map((row) =>
      writers.map((write, place) => {
        const value = row[place];
        return value === null || value === undefined ? null : write(value);
      }),
    );
    yield header + stringify(records, OPTIONS);
    header = '';
  }
  if (header) yield header;
}

function csvWriter({ type }: AnswerColumn, timeZone: string): CellWriter {
  const write = textWriter(type, timeZone);
  if (isNumberKind(type.kind) || isTimeKind(type.kind))
    return (text) => (/^-[iI]/.test(text) ? defuse(text) : write(text));
  return (text) => defuse(write(text));
}

function defuse(text: string): string {
  return STARTS_FORMULA.test(text) ? `'${text}` : text;
}
