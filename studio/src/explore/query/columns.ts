// The columns that the user has picked: a view's fields, and calculations on its measures.
import { type Field, fieldOf, isTimeDimension, labelOfField, measureOf, type View } from '../../api/catalog.ts';
import { sentenceCase } from '../../results/format.ts';
import type { Explored, Picked } from './exploration.ts';
import { argumentsText } from './literals.ts';

export const aliasOf = ({ name, alias }: Picked): string => alias ?? name ?? '';

export function pick(field: Field, view: View): Picked {
  return { name: field.name, grain: isTimeDimension(view, field.name) ? 'MONTH' : undefined };
}

export const isMeasure = ({ name }: Picked, view: View): boolean => name === undefined || !!measureOf(view, name);

export function dimensionsOf({ exploration, view }: Explored): Picked[] {
  return exploration.fields.filter((picked) => !isMeasure(picked, view));
}

export function measuresOf({ exploration, view }: Explored): Picked[] {
  return exploration.fields.filter((picked) => isMeasure(picked, view));
}

/** What makes a measure differ from its field, such as `ago`. Empty if nothing does. */
export function argumentsOf({ name, formula, alias, label, format, grain, part, ...given }: Picked): string {
  return argumentsText(given);
}

export const isCalculated = (picked: Picked): boolean => picked.formula !== undefined || argumentsOf(picked) !== '';

/** The dimensions in each of whose values a rank starts again. */
export function rankedWithin({ ignoring = [], ignoringAliases = [] }: Picked, explored: Explored): Picked[] {
  const dimensions = dimensionsOf(explored);
  if (ignoring.length + ignoringAliases.length === 0) return [];
  return dimensions.filter((each) => !ignoringAliases.includes(aliasOf(each)) && !ignoring.includes(each.name ?? ''));
}

export function isPlainRank({ ignoring, ignoringAliases, as, ...rest }: Picked): boolean {
  return as === 'RANK' && !isCalculated(rest);
}

export function labelOf(picked: Picked, explored: Explored): string {
  const { name = '', alias, label, part } = picked;
  const field = labelOfField(explored.view, name);
  if (label) return label;
  if (isPlainRank(picked)) {
    const within = rankedWithin(picked, explored).map((each) => labelOf(each, explored));
    return within.length > 0 ? `${field} rank in ${within.join(', ')}` : `${field} rank`;
  }
  if (alias !== undefined && alias !== name) return sentenceCase(alias.replace(/(?<=[a-z])(?=[A-Z])/g, ' '));
  const detail = part ? sentenceCase(part).toLowerCase() : argumentsOf(picked);
  return detail ? `${field} (${detail})` : field;
}

/** A name that GraphQL and the model allow. `kind` starts it if the label does not start with a letter. */
export function nameFrom(label: string, kind: string): string {
  const words =
    label
      .normalize('NFD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  return (/^[a-z]/.test(words[0] ?? '') ? words : [kind, ...words]).join('_');
}

/** A name for a new column, which no field or other column has. */
export function newAlias(label: string, { view, exploration }: Explored): string {
  const stem = nameFrom(label, 'formula');
  const isTaken = (alias: string): boolean =>
    !!fieldOf(view, alias) || exploration.fields.some((picked) => aliasOf(picked) === alias);
  let alias = stem;
  for (let number = 2; isTaken(alias); number++) alias = `${stem}_${number}`;
  return alias;
}

/** The calculated columns as if they were measures of the view, so that filters can be put on them. */
export function withCalculations(explored: Explored): View {
  const { view, exploration } = explored;
  const calculated = exploration.fields.filter((picked) => isCalculated(picked) && !fieldOf(view, aliasOf(picked)));
  const asField = (picked: Picked): Field => ({
    name: aliasOf(picked),
    label: labelOf(picked, explored),
    description: picked.formula ?? null,
    type: 'DECIMAL',
    format: picked.format ?? null,
    group: null,
    deprecated: null,
    isArray: false,
    additivity: 'NONE',
    requires: [],
    parameters: [],
    fixedArguments: [],
    grantedBy: [],
  });
  return { ...view, measures: [...calculated.map(asField), ...view.measures] };
}
