import { zoneName } from '../../query/time-zone.ts';
import { refusal } from './errors.ts';

/** The oldest Postgres that Baseview runs on, so that clients use nothing newer. */
export const SERVER_VERSION = '15.0';

interface Definition {
  readonly name: string;
  readonly initial: string;
  /** Clients are told its value at the start and whenever it changes. */
  readonly reported?: boolean;
  /** Gives the value to keep, or nothing if it cannot be honoured. Without this, the setting is fixed. */
  readonly accept?: (value: string) => string | undefined;
}

const anything = (value: string): string => value.slice(0, 200);
const only = (pattern: RegExp, kept?: string) => (value: string) =>
  pattern.test(value) ? (kept ?? anything(value)) : undefined;
const ON = /^(on|true|yes|1)$/i;
const DURATION = /^(\d{1,10})\s*(ms|s|min|h)?$/;
const ISOLATION = /^(read (un)?committed|repeatable read|serializable)$/i;
const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1_000, min: 60_000, h: 3_600_000 };

function acceptZone(value: string): string | undefined {
  // A bare number counts hours east of Greenwich. Every other spelling counts them west, as POSIX does.
  const [, prefix, sign, hours, minutes] = /^(GMT|UTC)?([+-]?)0?(\d\d?)(:00)?$/i.exec(value) ?? [];
  const west = prefix || minutes ? sign !== '-' : sign === '-';
  const zone = hours === undefined ? value : `Etc/GMT${west ? '+' : '-'}${hours}`;
  try {
    return zoneName(zone);
  } catch {
    return undefined;
  }
}

const DEFINITIONS: readonly Definition[] = [
  { name: 'application_name', initial: '', reported: true, accept: anything },
  { name: 'bytea_output', initial: 'hex', accept: only(/^hex$/i) },
  {
    name: 'client_encoding',
    initial: 'UTF8',
    reported: true,
    accept: only(/^'?(utf-?8|unicode|sql_ascii)'?$/i, 'UTF8'),
  },
  { name: 'client_min_messages', initial: 'notice', accept: anything },
  { name: 'DateStyle', initial: 'ISO, MDY', reported: true, accept: only(/^iso(, *(mdy|ymd))?$/i, 'ISO, MDY') },
  { name: 'default_table_access_method', initial: 'heap' },
  { name: 'default_transaction_isolation', initial: 'read committed', accept: only(ISOLATION, 'read committed') },
  { name: 'default_transaction_read_only', initial: 'on', accept: () => 'on' },
  { name: 'extra_float_digits', initial: '1', accept: only(/^-?\d+$/) },
  { name: 'idle_in_transaction_session_timeout', initial: '0', accept: only(DURATION) },
  { name: 'in_hot_standby', initial: 'off', reported: true },
  { name: 'integer_datetimes', initial: 'on', reported: true },
  { name: 'IntervalStyle', initial: 'postgres', reported: true, accept: only(/^postgres$/i, 'postgres') },
  { name: 'is_superuser', initial: 'off', reported: true },
  { name: 'jit', initial: 'off', accept: () => 'off' },
  { name: 'lc_collate', initial: 'C' },
  { name: 'lock_timeout', initial: '0', accept: only(DURATION) },
  { name: 'max_identifier_length', initial: '63' },
  { name: 'max_index_keys', initial: '32' },
  { name: 'search_path', initial: 'public', accept: only(/\bpublic\b/) },
  { name: 'server_encoding', initial: 'UTF8', reported: true },
  { name: 'server_version', initial: SERVER_VERSION, reported: true },
  { name: 'server_version_num', initial: '150000' },
  { name: 'standard_conforming_strings', initial: 'on', reported: true, accept: only(ON, 'on') },
  { name: 'statement_timeout', initial: '0', accept: only(DURATION) },
  { name: 'TimeZone', initial: 'UTC', reported: true, accept: acceptZone },
  { name: 'transaction_isolation', initial: 'read committed', accept: only(ISOLATION, 'read committed') },
  { name: 'transaction_read_only', initial: 'on', accept: () => 'on' },
];

const BY_NAME = new Map(DEFINITIONS.map((each) => [each.name.toLowerCase(), each]));

/** The values that a session has set, by each setting's proper name. None of them reaches the database. */
export type Settings = Readonly<Record<string, string>>;

export const REPORTED_SETTINGS = DEFINITIONS.filter((each) => each.reported).map((each) => each.name);
export const INITIAL_SETTINGS: Settings = Object.fromEntries(DEFINITIONS.map((each) => [each.name, each.initial]));

/** The model's parameters are settings with this before their names. Which of them exist depends on the caller. */
export const PARAMETER_PREFIX = 'baseview.';

const isParameter = (name: string): boolean => name.toLowerCase().startsWith(PARAMETER_PREFIX);

export const isSetting = (name: string): boolean => BY_NAME.has(name.toLowerCase()) || isParameter(name);

function definitionOf(name: string): Definition {
  if (isParameter(name)) return { name: name.toLowerCase(), initial: '', accept: (value) => value };
  const definition = BY_NAME.get(name.toLowerCase());
  if (definition) return definition;
  throw refusal('42704', `unrecognized configuration parameter "${name}"`, 'SHOW ALL lists those that Baseview has.');
}

export const settingName = (name: string): string => definitionOf(name).name;

export function withSetting(settings: Settings, given: string, value: string): Settings {
  const { name, initial, accept } = definitionOf(given);
  if (!accept) throw refusal('55P02', `parameter "${name}" cannot be changed`);
  const kept = accept(value);
  if (kept !== undefined) return { ...settings, [name]: kept };
  const example = name === 'TimeZone' ? 'Europe/Berlin' : initial;
  throw refusal(
    '22023',
    `invalid value for parameter "${name}": "${anything(value)}"`,
    `Use a value such as '${example}'.`,
  );
}

export function statementTimeoutMs(settings: Settings): number {
  const [, count = '0', unit = 'ms'] = DURATION.exec(settings.statement_timeout ?? '') ?? [];
  return Number(count) * (UNIT_MS[unit] ?? 1);
}
