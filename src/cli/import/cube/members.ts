// Dimensions, segments and measures, each read into one piece of SQL and what a model says beside it.
import { isMapping } from '../../../model/merge.ts';
import { quoteLiteral } from '../../../sql/print.ts';
import type { Entry } from '../entry.ts';
import type { Omissions, Origin } from '../omissions.ts';
import { type Definition, listed, nameOf, snakeCase } from './project.ts';
import { expressionAt, filledIn, joined, type SourceOf } from './sql.ts';

export interface Member extends Origin {
  readonly name: string;
  /** A segment is a boolean dimension. */
  readonly kind: 'dimension' | 'measure';
  readonly sql: string;
  /** A dimension whose SQL names measures, which are computed for each of its cube's rows. */
  readonly isSubQuery?: boolean;
  /** What only a view's field can fix. */
  readonly window?: { readonly rolling?: string; readonly to_date?: string; readonly ago?: string };
  /** The measure is computed for each value of these dimensions, and then summed up. */
  readonly over?: { readonly fields: readonly string[]; readonly take: string };
  readonly mask: string;
}

type Meaning = Pick<Member, 'sql' | 'isSubQuery' | 'window' | 'over'>;

const COMMON_KEYS = [
  'name',
  'sql',
  'type',
  'title',
  'description',
  'format',
  'currency',
  'meta',
  'public',
  'shown',
  'mask',
];
/** Keys that change no value. Their member is imported without them. */
const EXTRAS = ['drill_members', 'drill_filters', 'granularities', 'links', 'aliases', 'order', 'key', 'time_shift'];
const AGGREGATES: Readonly<Record<string, string>> = {
  count: 'count(',
  count_distinct: 'count(distinct ',
  count_distinct_approx: 'count(distinct ',
  sum: 'sum(',
  running_total: 'sum(',
  avg: 'avg(',
  min: 'min(',
  max: 'max(',
};
const CALCULATED = ['number', 'string', 'time', 'boolean'];
const SECTIONS = {
  dimensions: {
    kind: 'dimension',
    read: dimension,
    keys: ['primary_key', 'case', 'sub_query', 'latitude', 'longitude'],
  },
  segments: { kind: 'dimension', read: dimension, keys: [] },
  measures: {
    kind: 'measure',
    read: measure,
    keys: ['filters', 'rolling_window', 'multi_stage', 'time_shift', 'add_group_by'],
  },
} as const;

/** The names of a cube's or a view's members, whether or not they can be imported. */
export function memberNames(owner: Definition): string[] {
  return Object.keys(SECTIONS).flatMap((key) => listed(owner, key).map((entry) => String(entry.at('name').value)));
}

export function readMembers(owner: Definition, sourceOf: SourceOf, omissions: Omissions): Member[] {
  return Object.entries(SECTIONS).flatMap(([section, { kind, read, keys }]) =>
    listed(owner, section).flatMap((entry) => {
      const origin = { entry, what: `${section.slice(0, -1)} ${owner.name}.${entry.at('name').value}` };
      const member = omissions.attempt(origin, (): Member => {
        const mapped: readonly string[] = [...COMMON_KEYS, ...keys];
        const given = entry.keys().filter((key) => entry.at(key).value !== false);
        entry.refuseKeysOtherThan([...mapped, ...EXTRAS, ...entry.keys().filter((key) => !given.includes(key))]);
        const sqlAt = (inner: Entry) => expressionAt(inner, sourceOf);
        const meaning = read(entry, sqlAt);
        for (const key of given.filter((each) => !mapped.includes(each) && entry.at(each).exists)) {
          omissions.add({ entry: entry.at(key), what: `"${key}" of ${origin.what}` }, 'it has no counterpart');
        }
        return { ...origin, name: nameOf(entry), kind, ...meaning, mask: valueAt(entry.at('mask'), sqlAt) };
      });
      return member ?? [];
    }),
  );
}

export function typeOf(entry: Entry): string {
  return snakeCase(String(entry.at('type').value));
}

type SqlAt = (entry: Entry) => string;

function dimension(entry: Entry, sqlAt: SqlAt): Meaning {
  if (typeOf(entry) === 'geo') {
    const [latitude, longitude] = ['latitude', 'longitude'].map((key) => sqlAt(entry.at(key, 'sql')));
    return { sql: `(${latitude}) || ',' || (${longitude})` };
  }
  const cases = entry.at('case');
  if (!cases.exists) return { sql: sqlAt(entry.at('sql')), isSubQuery: entry.at('sub_query').value === true };
  cases.refuseKeysOtherThan(['when', 'else']);
  // Cube puts a label between quotes as it is, so people double any quote in it themselves.
  const unquoted = (entry: Entry) =>
    entry.withValue(typeof entry.value === 'string' ? entry.value.replaceAll("''", "'") : entry.value);
  const label = (branch: Entry) => valueAt(unquoted(branch.at('label')), sqlAt);
  const branches = cases
    .at('when')
    .items()
    .map((branch) => `when ${sqlAt(branch.at('sql'))} then ${label(branch)}`);
  if (cases.at('else').exists) branches.push(`else ${label(cases.at('else'))}`);
  return { sql: `case ${branches.join(' ')} end` };
}

/** A constant, or `{ sql }`. */
function valueAt(entry: Entry, sqlAt: SqlAt): string {
  if (isMapping(entry.value)) return sqlAt(entry.at('sql'));
  if (typeof entry.value !== 'string') return entry.optionalText() ?? 'null';
  return quoteLiteral(entry.value && filledIn(entry, (reference) => entry.refuse(`{${reference}} has no counterpart`)));
}

function measure(entry: Entry, sqlAt: SqlAt): Meaning {
  const type = snakeCase(entry.at('type').text());
  if (!Object.hasOwn(AGGREGATES, type) && !CALCULATED.includes(type))
    entry.at('type').refuse(`the type ${type} has no counterpart`);
  const sql = type === 'count' && !entry.at('sql').exists ? '*' : sqlAt(entry.at('sql'));
  const filters = entry.at('filters').items();
  const window = type === 'running_total' ? { to_date: 'all' } : windowOf(entry);
  const finer = entry.at('add_group_by').items();
  const isOverMeasures = CALCULATED.includes(type) || finer.length > 0;
  if (isOverMeasures) filters[0]?.refuse('a filter on a calculated measure has no counterpart');
  if (finer.length > 0) {
    if (!['sum', 'avg', 'min', 'max'].includes(type))
      entry.at('type').refuse(`a ${type} of measures has no counterpart`);
    return { sql, window, over: { fields: finer.map((field) => field.text()), take: type } };
  }
  if (isOverMeasures) return { sql, window };
  const condition = joined(
    filters.map((filter) => sqlAt(filter.at('sql'))),
    'and',
  );
  return { sql: `${AGGREGATES[type]}${sql})${condition && ` filter (where ${condition})`}`, window };
}

function windowOf(entry: Entry): Member['window'] {
  const [shift, other] = entry.at('time_shift').items();
  const window = entry.at('rolling_window');
  other?.refuse('a measure can be shifted along only one time');
  if (shift && shift.at('type').value !== 'prior') shift.refuse('only a shift by a "prior" interval has a counterpart');
  const ago = shift && { ago: spanAt(shift.at('interval')) };
  if (!window.exists) return ago;
  const [, start] = /^(?:(\w+)_)?to_date$/.exec(typeOf(window)) ?? [];
  if (typeOf(window).endsWith('to_date')) return { ...ago, to_date: start ?? window.at('granularity').text() };
  window.refuseKeysOtherThan(['type', 'trailing', 'offset']);
  if (window.at('offset').value === 'start') {
    window.at('offset').refuse('a window that ends where its period starts has no counterpart');
  }
  const trailing = window.at('trailing');
  return { ...ago, ...(trailing.value === 'unbounded' ? { to_date: 'all' } : { rolling: spanAt(trailing) }) };
}

function spanAt(entry: Entry): string {
  const [, count, unit] =
    /^([1-9]\d*) +([a-z]+?)s?$/.exec(entry.text()) ?? entry.refuse(`"${entry.text()}" is not a span of time`);
  return `${count} ${unit}${count === '1' ? '' : 's'}`;
}

/** What is said of a member, a cube or a view for people and front ends. Each key comes from the first entry that has it. */
export function presentationOf(...entries: readonly Entry[]): Record<string, unknown> {
  const given = (key: string) => entries.map((entry) => entry.at(key).value).find((value) => value !== undefined);
  const prose = (key: string) => (typeof given(key) === 'object' ? undefined : given(key)?.toString().trim());
  const [format, currency, meta] = [prose('format'), prose('currency'), given('meta')];
  const isMoney = currency && (format?.startsWith('currency') ?? true);
  const written = {
    label: prose('title'),
    description: prose('description'),
    format: isMoney ? `currency:${currency.toUpperCase()}` : format,
    meta: isMapping(meta) || meta === undefined ? meta : { value: meta },
  };
  return Object.fromEntries(Object.entries(written).filter(([, value]) => value));
}
