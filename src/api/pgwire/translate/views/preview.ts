// Tools preview a table by selecting all its columns, with `*` or by name. A view's fields need not all go together,
// so in a preview those that cannot be answered are null.
import type { ViewField } from '../../../../bind/generation.ts';
import { fieldsThatGoTogether } from '../../../../plan/addable.ts';
import { isWindow } from '../../../../query/query.ts';
import { hasParameterValues } from '../../parameters.ts';
import { type Block, isGrouped, mapOutputs } from '../block.ts';
import { conjuncts, nullLike, readsMeasure, replaceParts, viewFieldsIn } from '../expr.ts';
import type { Context } from '../scope.ts';
import { whereOf } from './filters.ts';

export function showsEveryField(block: Block): boolean {
  const shown = new Set(block.targets.flatMap(({ expr }) => viewFieldsIn(expr)));
  return shown.size === block.view?.fields.size && !isGrouped(block);
}

export function looksBack(field: ViewField | undefined): boolean {
  return field?.kind === 'measure' && isWindow(field.arguments);
}

/** A view with no more dimensions than a time and one other is a series, and naming them all is an ordinary query. */
const MOST_DIMENSIONS_OF_A_SERIES = 2;

/** The fields that the block leaves null, if it is a preview. */
export function unansweredFields(block: Block, context: Context): ViewField[] {
  const { view } = block;
  if (!view || !showsEveryField(block)) return [];
  const fields = [...view.fields.values()];
  // A window would repeat each row of the preview for every later period that it counts towards.
  const isSeries =
    !block.hasStar && fields.filter(({ kind }) => kind === 'dimension').length <= MOST_DIMENSIONS_OF_A_SERIES;
  const wanted = fields.filter(
    (field) => (isSeries || !looksBack(field)) && hasParameterValues(field, context.chosen, context.access),
  );
  const where = whereOf(
    block.where.flatMap(conjuncts).filter((each) => !readsMeasure(each)),
    context,
  );
  const answered = fieldsThatGoTogether(
    { view: view.name, columns: [], where, timeZone: context.zone },
    wanted,
    context.access,
  );
  return fields.filter((field) => !answered.includes(field));
}

export function withUnansweredAsNull(block: Block, context: Context): Block {
  const blank = unansweredFields(block, context);
  if (blank.length === 0) return block;
  const names = blank.map(({ name }) => name).join(', ');
  context.output.notices.add(`these columns cannot be answered beside all the others, and are null: ${names}`);
  return mapOutputs(block, (output) =>
    replaceParts(output, (part) => (part.kind === 'field' && blank.includes(part.field) ? nullLike(part) : undefined)),
  );
}
