import type { ModelPath } from '../../model/model.ts';
import type { Presentation } from '../../model/schema/fields.ts';
import { measureArgumentKeys, type ViewFieldConfig } from '../../model/schema/views.ts';
import { TYPES } from '../../query/data-type.ts';
import { rowSyntax } from '../../sql/expression.ts';
import { holes } from '../../sql/tree.ts';
import type { Binder, Bound, Uses } from '../binder.ts';
import { fault, isFailure, type Outcome } from '../faults.ts';
import { described, fieldName, hasDimension } from '../fields/names.ts';
import { parsed, placingSyntaxErrors } from '../fields/typing.ts';
import type { Described, ViewField } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { spelling } from '../routes.ts';
import { bindViewDimension } from './view-dimensions.ts';
import { bindViewMeasure } from './view-measures.ts';

interface FieldOutcome {
  readonly name: string;
  /** If it is not bound, this has only its name, kind and labels. */
  readonly field: ViewField;
  readonly outcome: Outcome<{ readonly uses: Uses }>;
}

export async function bindField(
  binder: Binder,
  bases: () => Outline[],
  name: string,
  config: ViewFieldConfig,
  at: ModelPath,
): Promise<FieldOutcome> {
  const previous = binder.options.previous?.views.get(String(at[1]))?.fields.get(name);
  let identity: Identity = { kind: 'dimension', presented: described(name, config) };
  const outcome = await binder.report.attempt(async (): Promise<Bound<ViewField>> => {
    identity = identify(binder, name, config, at);
    if (identity.kind === 'measure') {
      const { value, uses } = await bindViewMeasure(binder, bases(), config, { at });
      const needs = { parameters: uses.parameters, requires: config.requires };
      return { value: { kind: 'measure', ...identity.presented, ...value, ...needs }, uses };
    }
    const misplaced = ['base', 'requires', ...Object.keys(measureArgumentKeys)].find((key) => key in config);
    const { value, uses } = await bindViewDimension(binder, bases(), config, { at });
    const place = { at: [...at, misplaced ?? ''], within: 'key' } as const;
    if (misplaced) throw fault(place, `"${misplaced}" is for measures, and "${name}" is a dimension`);
    return { value: { kind: 'dimension', ...identity.presented, ...value, parameters: uses.parameters }, uses };
  });
  return { name, outcome, field: isFailure(outcome) ? unbound(identity, previous) : outcome.value };
}

function unbound({ kind, presented }: Identity, previous: ViewField | undefined): ViewField {
  const field = { ...presented, type: previous?.kind === kind ? previous.type : TYPES.json };
  return kind === 'measure'
    ? { kind, ...field, formula: [], tableMeasures: [] }
    : { kind, ...field, byBase: new Map() };
}

interface Identity {
  readonly kind: ViewField['kind'];
  readonly presented: Described;
}

/** Tells a measure from a dimension by what it names, which needs no types. */
function identify(binder: Binder, name: string, config: ViewFieldConfig, at: ModelPath): Identity {
  const syntax = placingSyntaxErrors({ at: [...at, 'sql', 0] }, () => rowSyntax(parsed(binder, config.sql[0] ?? '')));
  const named = holes(syntax).flatMap((hole) => {
    const qualifier = hole.kind === 'name' && hole.parts.at(-2);
    const outline = qualifier && binder.outlines.get(spelling(qualifier, (table) => binder.outlines.has(table)));
    if (!outline) return [];
    const field = fieldName(hole, (each) => outline.measures.has(each) || hasDimension(outline, each));
    const [measure, dimension] = [outline.measures.get(field), outline.dimensions.get(field)];
    return [{ field, measure, dimension, isDimension: hasDimension(outline, field) }];
  });
  // A name that is both a column and a measure means the measure, unless the rest can only be dimensions.
  const isMeasure =
    named.some((each) => each.measure && !each.isDimension) ||
    (named.length > 0 && named.every((each) => each.measure));
  const [only] = syntax.length === 1 ? named : [];
  const source: Presentation = (isMeasure ? only?.measure : only?.dimension)?.config ?? {};
  const isVaried = Object.keys(measureArgumentKeys).some((key) => key in config);
  const presentation = {
    label: config.label ?? (only?.field === name ? source.label : undefined),
    description: config.description ?? (isVaried ? undefined : source.description),
    format: config.format ?? (config.as === 'SHARE' || config.as === 'PERCENT_CHANGE' ? 'percent' : source.format),
    group: config.group ?? source.group,
    deprecated: config.deprecated ?? source.deprecated,
    meta: config.meta ?? source.meta,
  };
  return { kind: isMeasure ? 'measure' : 'dimension', presented: described(name, presentation) };
}
