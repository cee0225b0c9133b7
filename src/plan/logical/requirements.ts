// A measure's `requires` names dimensions whose values must never be added up together, such as a currency.
import { fixedArgumentsOf } from '../../bind/views/measure-parts.ts';
import { badQuery } from '../../query/errors.ts';
import type { Calculation, MeasureArguments, NamedMeasure } from '../../query/query.ts';
import { filterOfBothSides, keepsOneValue, measuresInFormula } from '../../query/walk.ts';
import type { Context } from '../context.ts';
import type { Branches } from './branches.ts';
import { UNMODIFIED } from './measures.ts';
import { hasDimension } from './segments.ts';

/** Fails unless each group of the measure holds one value of every dimension that it requires. */
export function checkRequirements(measure: NamedMeasure | Calculation, branches: Branches, context: Context): void {
  const asked = measure.arguments ?? {};
  for (const { name } of measure.kind === 'measure' ? [measure] : measuresInFormula(measure)) {
    const field = context.measure(name);
    const unmet = field.requires?.find(
      (required) =>
        !keepsOneValue(filterOfBothSides(asked), required) &&
        !keepsApart(required, [asked, ...fixedArgumentsOf(field)], name, branches),
    );
    if (unmet === undefined) continue;
    throw badQuery(
      `${name} cannot be added up over different values of ${unmet}. ` +
        `Group by ${unmet}, or filter it to one value. That holds for totals, shares and keep too.`,
    );
  }
}

function keepsApart(name: string, layers: readonly MeasureArguments[], measure: string, branches: Branches): boolean {
  // The `ignoring` of a rank only says which rows compete.
  const ignored = (key: 'ignoring' | 'ignoringAliases'): string[] =>
    layers.flatMap((layer) => (layer.as === 'RANK' ? [] : (layer[key] ?? [])));
  const ignoringFilters = layers.flatMap((layer) => layer.ignoringFilters ?? []);
  const { dimensions, filters, keeps } = branches.rowsUnder(
    { ...UNMODIFIED, ignoring: ignored('ignoring'), ignoringAliases: ignored('ignoringAliases'), ignoringFilters },
    measure,
  );
  const hasRest = keeps.some(({ field, other }) => field === name && other !== undefined);
  // With `over`, the model says how a time's finer periods make up a longer one. The first layer is only the caller's word.
  const isByPeriod =
    layers.slice(1).some(({ over }) => over?.grain) &&
    dimensions.some((each) => each.kind === 'grain' && each.name === name);
  const isGrouped = (isByPeriod || hasDimension(dimensions, { kind: 'field', name })) && !hasRest;
  return isGrouped || keepsOneValue({ kind: 'and', filters }, name);
}
