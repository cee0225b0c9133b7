import type { ModelPath } from '../../model/model.ts';
import type { Presentation } from '../../model/schema/fields.ts';
import { measureArgumentKeys, type ViewFieldConfig } from '../../model/schema/views.ts';
import { certain, remember } from '../../query/collections.ts';
import { TYPES } from '../../query/data-type.ts';
import { type NameSyntax, rowSyntax } from '../../sql/expression.ts';
import { holes } from '../../sql/tree.ts';
import type { Binder, Bound, Uses } from '../binder.ts';
import { fault, isFailure, type Outcome } from '../faults.ts';
import { described, fieldName, hasDimension } from '../fields/names.ts';
import { parsed, placingSyntaxErrors } from '../fields/typing.ts';
import type { Described, ViewField } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { spelling } from '../routes.ts';
import { type Site, Tasks } from '../tasks.ts';
import type { AllFields } from './includes.ts';
import { formatAs } from './served-type.ts';
import type { FieldOf, Siblings } from './siblings.ts';
import { bindViewDimension } from './view-dimensions.ts';
import { bindViewMeasure } from './view-measures.ts';

interface FieldOutcome {
  readonly name: string;
  /** If it is not bound, this has only its name, kind and labels. */
  readonly field: ViewField;
  readonly outcome: Outcome<{ readonly uses: Uses }>;
}

const MAX_DEPTH = 100;

/** Binds the fields of one view, each once. In their SQL, a bare name is another of them. */
export class ViewFields implements Siblings {
  readonly #binder: Binder;
  readonly #view: string;
  readonly #configs: AllFields['fields'];
  readonly #includedAt: AllFields['includedAt'];
  readonly #bases: () => Outline[];
  readonly #tasks = new Tasks<Bound<ViewField>>();
  readonly #identities = new Map<string, Identity>();

  constructor(binder: Binder, view: string, { fields, includedAt }: AllFields, bases: () => Outline[]) {
    this.#binder = binder;
    this.#view = view;
    this.#configs = fields;
    this.#includedAt = includedAt;
    this.#bases = bases;
  }

  bindAll(): Promise<FieldOutcome[]> {
    const { report, options } = this.#binder;
    const outcomeOf = async ([name, config]: [string, ViewFieldConfig]): Promise<FieldOutcome> => {
      const outcome = await report.attempt(() => this.#bind(name, { at: this.placeOf(name) }));
      if (!isFailure(outcome)) return { name, outcome, field: outcome.value };
      const identity = this.#identities.get(name) ?? { kind: 'dimension', presented: described(name, config) };
      return { name, outcome, field: unbound(identity, options.previous?.views.get(this.#view)?.fields.get(name)) };
    };
    return Promise.all([...this.#configs].map(outcomeOf));
  }

  nameOf(syntax: NameSyntax, { at }: Site): string | undefined {
    const name = fieldName(syntax, (each) => this.#configs.has(each));
    // `revenue: revenue` has left out a table's name, and is better told so than that it is a cycle.
    const isOwn = at[2] === 'fields' && at[3] === name;
    return syntax.parts.length === 1 && this.#configs.has(name) && !isOwn ? name : undefined;
  }

  async bind<Kind extends ViewField['kind']>(name: string, kind: Kind, site: Site): Promise<Bound<FieldOf<Kind>>> {
    const bound = await this.#bind(name, site);
    if (bound.value.kind === kind) return bound as Bound<FieldOf<Kind>>;
    throw fault(site, `"${name}" is a ${bound.value.kind}, and a ${kind} is needed here`);
  }

  placeOf(name: string): ModelPath {
    return this.#includedAt.get(name) ?? ['views', this.#view, 'fields', name];
  }

  #bind(name: string, asker: Site): Promise<Bound<ViewField>> {
    return this.#tasks.once(this.#view, name, asker, async (task) => {
      const [binder, config] = [this.#binder, certain(this.#configs.get(name), name)];
      const site = { at: this.placeOf(name), task };
      const { kind, presented } = this.#identify(name, []);
      if (kind === 'measure') {
        const { value, uses } = await bindViewMeasure(binder, this.#bases(), config, site, this);
        return { value: { kind, ...presented, ...value, parameters: uses.parameters }, uses };
      }
      const misplaced = ['base', 'requires', ...Object.keys(measureArgumentKeys)].find((key) => key in config);
      const { value, uses } = await bindViewDimension(binder, this.#bases(), config, site, this);
      const place = { at: [...site.at, misplaced ?? ''], within: 'key' } as const;
      if (misplaced) throw fault(place, `"${misplaced}" is for measures, and "${name}" is a dimension`);
      return { value: { kind, ...presented, ...value, parameters: uses.parameters }, uses };
    });
  }

  /** `askers` are the fields that wait for this one. A cycle among them is left for binding to report. */
  #identify(name: string, askers: readonly string[]): Identity {
    const at = this.placeOf(name);
    if (askers.length > MAX_DEPTH) throw fault({ at }, `Fields are built on fields more than ${MAX_DEPTH} deep here`);
    const sibling = (syntax: NameSyntax): Identity | undefined => {
      const other = this.nameOf(syntax, { at });
      return other === undefined || askers.includes(other) ? undefined : this.#identify(other, [...askers, name]);
    };
    return remember(this.#identities, name, () =>
      identify(this.#binder, name, certain(this.#configs.get(name), name), at, sibling),
    );
  }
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

/** A name in a field's SQL, and how the measure and the dimension of that name are presented. */
interface Named {
  readonly field: string;
  readonly measure?: Presentation;
  readonly dimension?: Presentation;
  readonly isDimension: boolean;
}

/** Tells a measure from a dimension by what it names, which needs no types. */
function identify(
  binder: Binder,
  name: string,
  config: ViewFieldConfig,
  at: ModelPath,
  sibling: (name: NameSyntax) => Identity | undefined,
): Identity {
  const syntax = placingSyntaxErrors({ at: [...at, 'sql', 0] }, () => rowSyntax(parsed(binder, config.sql[0] ?? '')));
  const named = holes(syntax).flatMap((hole): Named[] => {
    const other = hole.kind === 'name' && !hole.mayBeLocal && sibling(hole);
    if (other)
      return [{ field: other.presented.name, [other.kind]: other.presented, isDimension: other.kind === 'dimension' }];
    const qualifier = hole.kind === 'name' && hole.parts.at(-2);
    const outline = qualifier && binder.outlines.get(spelling(qualifier, (table) => binder.outlines.has(table)));
    if (!outline) return [];
    const field = fieldName(hole, (each) => outline.measures.has(each) || hasDimension(outline, each));
    const [measure, dimension] = [outline.measures.get(field)?.config, outline.dimensions.get(field)?.config];
    return [{ field, measure, dimension, isDimension: hasDimension(outline, field) }];
  });
  // A name that is both a column and a measure means the measure, unless the rest can only be dimensions.
  const isMeasure =
    named.some((each) => each.measure && !each.isDimension) ||
    (named.length > 0 && named.every((each) => each.measure));
  const [only] = syntax.length === 1 ? named : [];
  const source: Presentation = (isMeasure ? only?.measure : only?.dimension) ?? {};
  const isVaried = Object.keys(measureArgumentKeys).some((key) => key in config);
  const presentation = {
    label: config.label ?? (only?.field === name ? source.label : undefined),
    description: config.description ?? (isVaried ? undefined : source.description),
    format: config.format ?? formatAs(config.as, source.format),
    group: config.group ?? source.group,
    deprecated: config.deprecated ?? source.deprecated,
    meta: config.meta ?? source.meta,
  };
  return { kind: isMeasure ? 'measure' : 'dimension', presented: described(name, presentation) };
}
