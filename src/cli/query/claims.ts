import { InvalidArgumentError } from 'commander';
import { parseExactJson } from '../../query/input/exact-json.ts';

export type Claims = Readonly<Record<string, unknown>>;

export const CLAIM_HELP = 'a claim; repeat a name for a list. A value that is valid JSON is read as JSON';

/** Reads one `--claim name=value`. */
export function addClaim(written: string, claims: Claims = {}): Claims {
  const split = written.indexOf('=');
  if (split < 1) throw new InvalidArgumentError('Write it as name=value.');
  const [name, text] = [written.slice(0, split), written.slice(split + 1)];
  // A token's subject is always a string.
  const value = name === 'sub' ? text : jsonOrText(text);
  return { ...claims, [name]: Object.hasOwn(claims, name) ? [claims[name], value].flat() : value };
}

/** Reads one of a repeated option, which may itself be a list with commas. */
export function addNames(written: string, names: readonly string[] = []): string[] {
  return [...names, ...written.split(',').map((name) => name.trim())];
}

function jsonOrText(text: string): unknown {
  try {
    return parseExactJson(text);
  } catch {
    return text;
  }
}
