export type TimeKind = 'date' | 'timestamp' | 'timestamptz';

/** `text` is text, varchar, char, name and citext; `other` is the rest: uuid, enums, time of day and so on. */
export type TypeKind =
  TimeKind | 'integer' | 'bigint' | 'decimal' | 'float' | 'interval' | 'boolean' | 'text' | 'json' | 'array' | 'other';

/** How many digits a decimal may have before its point, and after. */
export interface Digits {
  readonly whole: number;
  readonly places: number;
}

/** A Postgres type. A domain is given as its base type. */
export interface DataType {
  readonly kind: TypeKind;
  /** A name to cast to that cuts no value: `numeric`, `bpchar`, `shop.mood`, `integer[]`. */
  readonly sql: string;
  readonly oid: number;
  /** An enum's values. */
  readonly labels?: readonly string[];
  /** Its collation, as SQL, if that takes texts that differ as equal. */
  readonly looseCollation?: string;
  /** Looked up only for the columns of an export. */
  readonly digits?: Digits;
}

export const TYPES = {
  boolean: { kind: 'boolean', sql: 'boolean', oid: 16 },
  bigint: { kind: 'bigint', sql: 'bigint', oid: 20 },
  integer: { kind: 'integer', sql: 'integer', oid: 23 },
  text: { kind: 'text', sql: 'text', oid: 25 },
  float: { kind: 'float', sql: 'double precision', oid: 701 },
  date: { kind: 'date', sql: 'date', oid: 1082 },
  timestamp: { kind: 'timestamp', sql: 'timestamp', oid: 1114 },
  timestamptz: { kind: 'timestamptz', sql: 'timestamptz', oid: 1184 },
  decimal: { kind: 'decimal', sql: 'numeric', oid: 1700 },
  json: { kind: 'json', sql: 'jsonb', oid: 3802 },
} as const satisfies Partial<Record<TypeKind, DataType>>;

export function isTimeKind(kind: TypeKind): kind is TimeKind {
  return kind === 'date' || kind === 'timestamp' || kind === 'timestamptz';
}

export function isNumberKind(kind: TypeKind): boolean {
  return kind === 'integer' || kind === 'bigint' || kind === 'decimal' || kind === 'float';
}

/** xml and the geometric types, which Postgres can neither group nor sort. */
const UNORDERED_OIDS = new Set([142, 600, 601, 602, 603, 604, 628, 718]);

export function isCitext({ kind, sql }: DataType): boolean {
  return kind === 'text' && /(^|\.)citext$/.test(sql);
}

export const UUID_OID = 2950;
export const MONEY_OID = 790;

export function isUuid(written: string): boolean {
  return /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i.test(written);
}

/** The type in which every interface serves a value: intervals as seconds, money as a number, arrays and json as jsonb. */
export function servedType(type: DataType): DataType {
  if (type.kind === 'interval' || type.oid === MONEY_OID) return TYPES.decimal;
  if (UNORDERED_OIDS.has(type.oid)) return TYPES.text;
  return type.kind === 'array' || type.kind === 'json' ? TYPES.json : type;
}
