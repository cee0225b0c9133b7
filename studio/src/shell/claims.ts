import type { ValueType } from '../api/catalog.ts';
import { operandOf } from '../explore/query/filters.ts';

export interface Claim {
  readonly path: readonly string[];
  readonly type: ValueType;
  readonly list: boolean;
}

export const nameOf = ({ path }: Claim): string => path.join('.');

function valueFor({ type, list }: Claim, typed: string): unknown {
  const lines = typed.split('\n').flatMap((line) => line.trim() || []);
  return list ? lines.map((line) => operandOf(line, type)) : operandOf(typed.trim(), type);
}

function withValue(holder: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  const object = { ...(holder as Record<string, unknown> | undefined) };
  return { ...object, [key]: withValue(object[key], rest, value) };
}

/** The claims as a token would hold them. One left blank is absent, as it would be from a token without it. */
export function claimsFrom(claims: readonly Claim[], typed: ReadonlyMap<string, string>): Record<string, unknown> {
  let all: unknown = {};
  for (const claim of claims) {
    const text = typed.get(nameOf(claim));
    if (text?.trim()) all = withValue(all, claim.path, valueFor(claim, text));
  }
  return all as Record<string, unknown>;
}
