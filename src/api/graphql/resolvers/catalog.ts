import type {
  Described,
  Join,
  Parameter,
  Profile,
  RowExpression,
  Table,
  View,
  ViewField,
} from '../../../bind/generation.ts';
import { additivityOf } from '../../../bind/views/additivity.ts';
import { servedTypeOf } from '../../../bind/views/served-type.ts';
import { addableFields } from '../../../plan/addable.ts';
import { parametersOf } from '../../../plan/parameters.ts';
import { type DataType, isNumberKind } from '../../../query/data-type.ts';
import { badQuery } from '../../../query/errors.ts';
import { exactNumber } from '../../../query/input/exact-json.ts';
import type { InputObject } from '../../../query/input/readers.ts';
import { sourceOf } from '../../admin/field-sources.ts';
import { readQuery } from '../../read-query.ts';
import { LIMITS } from '../limits.ts';
import { typeNames } from '../schema/value-types.ts';
import type { Session } from '../session.ts';
import { describeGrains } from './grains.ts';
import { modelVersion } from './model-version.ts';
import { describeQueries } from './named-queries.ts';
import { totalledMeasures } from './totalled.ts';

/** A function is a field that is worked out only when selected. Fields for admins are not in others' schemas. */
export function catalog(session: Session) {
  const { access, generation, context } = session;
  const { subject, profiles, expiresAt } = context.caller;
  const { time_zone, week_start, fiscal_year_start } = generation.model.settings;
  let addableCalls = 0;
  const queryOf = (view: string, selection: InputObject) => {
    if (++addableCalls > LIMITS.addableCalls)
      throw badQuery(`A request may ask for addable ${LIMITS.addableCalls} times. Uses of totalled count too.`);
    return readQuery({ ...selection, view }, access.views);
  };
  const addable = (view: string, selection: InputObject) => {
    const reasons = addableFields(queryOf(view, selection), access);
    return [...reasons].map(([name, reason]) => ({ name, addable: reason === undefined, reason }));
  };
  const describe = (view: View) => ({
    ...describeView(view, session),
    queries: () => describeQueries(access, view.name),
    addable: (selection: InputObject) => addable(view.name, selection),
    totalled: ({ by, ...selection }: InputObject & { by: string[] }) =>
      totalledMeasures(queryOf(view.name, selection), by, access),
  });
  return {
    version: () => modelVersion(generation),
    caller: { subject, profiles, isAdmin: access.isAdmin, expiresAt: expiresAt && new Date(expiresAt) },
    settings: {
      timeZone: time_zone,
      weekStart: week_start,
      fiscalYearStart: fiscal_year_start,
      grains: () => describeGrains(access),
    },
    views: () => [...access.views.values()].map(describe),
    view: ({ name }: { name: string }) => {
      const view = access.views.get(name);
      return view && describe(view);
    },
    queries: () => describeQueries(access),
    tables: () => [...generation.tables.values()].map(describeTable),
    profiles: () => [...generation.profiles.values()].map(describeProfile),
  };
}

function describeView(view: View, { access: { isAdmin, role }, generation }: Session) {
  const { name, label, description, meta, bases, time, unavailable } = view;
  const fieldsOf = (kind: string) => [...view.fields.values()].filter((field) => field.kind === kind);
  const describeField = (field: ViewField) => ({
    ...describeEntry({ ...field, type: servedTypeOf(field) }),
    isArray: field.kind === 'dimension' && [...field.byBase.values()].some(({ type }) => type.kind === 'array'),
    requires: (field.kind === 'measure' && field.requires) || [],
    additivity: () => (field.kind === 'measure' ? additivityOf(field) : null),
    parameters: field.parameters ?? [],
    source: () => sourceOf(generation, view, field),
    grantedBy: () => role.profilesFor(name, [field.name]).map((profile) => profile.name),
  });
  return {
    name,
    label,
    description,
    meta,
    bases,
    parameters: () => parametersOf(view).map(describeParameter),
    hierarchies: () =>
      view.hierarchies
        .map((each) => ({ ...each, levels: each.levels.filter((level) => view.fields.has(level)) }))
        .filter(({ levels }) => levels.length > 1),
    filter: generation.model.views.get(name)?.filter,
    time: time && view.fields.has(time) ? time : undefined,
    unavailable: unavailable && (isAdmin ? unavailable : 'Its data is not ready yet.'),
    dimensions: () => fieldsOf('dimension').map(describeField),
    measures: () =>
      fieldsOf('measure').map((field) => ({
        ...describeField(field),
        fixedArguments: Object.entries((field.kind === 'measure' && field.arguments) || {})
          .filter(([, value]) => value !== undefined)
          .map(([argument]) => argument),
      })),
  };
}

function describeEntry(entry: Described & { readonly type: DataType }) {
  const { name, label, description, format, group, deprecated, meta, type } = entry;
  return {
    ...{ name, label, description, format, group, deprecated, meta },
    type: typeNames(type).valueType,
    isArray: type.kind === 'array',
    requires: [],
    parameters: [],
    fixedArguments: [],
  };
}

function describeParameter({ name, label, description, type, default: usual, values }: Parameter) {
  const asJson = (value: string): unknown => {
    if (type === 'boolean') return value === 'true';
    return isNumberKind(type) ? exactNumber(value) : value;
  };
  return {
    ...{ name, label, description },
    type: type.toUpperCase(),
    default: usual === undefined ? undefined : asJson(usual),
    values: values?.map(asJson),
  };
}

function describeTable({ name, description, aliasOf, modelTable, key, hasMany, dimensions, joins }: Table) {
  return {
    name,
    description,
    aliasOf,
    modelTable,
    key,
    hasMany,
    dimensions: () => [...dimensions.values()].map(describeEntry),
    joins: [...joins.values()].map(describeJoin),
  };
}

function describeJoin(join: Join) {
  const { parent, between, asOf, sequence } = join;
  const { by, to } = sequence ?? join;
  const kind = sequence ? 'SEQUENCE' : asOf ? 'AS_OF' : between ? 'RANGE' : 'KEY';
  return { parent, kind, by: by.map(asWritten), to: [...to, ...(between ?? [])] };
}

function asWritten(expression: RowExpression): string {
  const pieces = expression.map((piece) => {
    if (typeof piece === 'string') return piece;
    if (piece.kind === 'parameter') return `parameters.${piece.name}`;
    if (piece.kind === 'claim') return ['claims', ...piece.claim.path].join('.');
    return [...(piece.kind === 'field' ? piece.path : []), piece.name].join('.');
  });
  return pieces.join('');
}

function describeProfile({ name, always, views, claims }: Profile) {
  const distinct = new Map(claims.map((claim) => [JSON.stringify(claim.path), claim]));
  const described = [...distinct.values()].map((claim) => ({ ...claim, type: typeNames(claim.type).valueType }));
  return { name, always, views, claims: described };
}
