import { Temporal } from 'temporal-polyfill';
import type { ClaimUse } from '../bind/generation.ts';
import { type DataType, isUuid, UUID_OID } from '../query/data-type.ts';
import { isWhole } from '../query/parameters.ts';
import type { Value } from '../sql/tree.ts';

const SMALLINT_OID = 21;
const DECIMAL = /^-?\d{1,100}(\.\d{1,100})?$/;

/** The claim as a value of the type that its rule needs, or nothing if it is missing, null or of another type. */
export function claimValue({ path, type, list }: ClaimUse, claims: unknown): Value | undefined {
  const claim = claimAt(path, claims);
  if (!list) return asText(claim, type);
  const items = (Array.isArray(claim) ? claim : [claim]).map((item) => asText(item, type));
  return items.every((item) => item !== undefined) ? items : undefined;
}

export function claimAt(path: readonly string[], claims: unknown): unknown {
  return path.reduce<unknown>(ownProperty, claims);
}

/** Names a claim's parameter, so that a cached plan can take another caller's value. */
export function claimSlot({ path, type, list }: ClaimUse): string {
  return `claim ${JSON.stringify([path, type.oid, list])}`;
}

function ownProperty(holder: unknown, key: string): unknown {
  const isObject = typeof holder === 'object' && holder !== null && !Array.isArray(holder);
  return isObject && Object.hasOwn(holder, key) ? (holder as Record<string, unknown>)[key] : undefined;
}

function asText(claim: unknown, type: DataType): string | undefined {
  if (claim === undefined || claim === null) return undefined;
  if (type.kind === 'json') return JSON.stringify(claim);
  // A JSON number beyond 2^53 has been rounded, perhaps to another tenant's id.
  const isExactNumber = typeof claim === 'number' && Math.abs(claim) <= Number.MAX_SAFE_INTEGER;
  const written = typeof claim === 'string' || typeof claim === 'boolean' || isExactNumber ? String(claim) : '\0';
  return !written.includes('\0') && fits(written, typeof claim === 'string', type) ? written : undefined;
}

function fits(written: string, wasString: boolean, type: DataType): boolean {
  switch (type.kind) {
    case 'integer':
      return isWhole(written, type.oid === SMALLINT_OID ? 16 : 32);
    case 'bigint':
      return isWhole(written, 64);
    case 'decimal':
    case 'float':
      return DECIMAL.test(written);
    case 'boolean':
      return written === 'true' || written === 'false';
    case 'date':
    case 'timestamp':
    case 'timestamptz':
      return wasString && isTime(written);
    default:
      return wasString && (type.oid !== UUID_OID || isUuid(written)) && (type.labels?.includes(written) ?? true);
  }
}

function isTime(written: string): boolean {
  try {
    return Temporal.PlainDateTime.from(written.replace(/z$/i, '')).year > 0;
  } catch {
    return false;
  }
}
