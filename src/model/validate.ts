import type { z } from 'zod';
import { remember } from '../query/collections.ts';
import { isMapping } from './merge.ts';
import type { ModelPath, Problem } from './model.ts';
import { closestName, suggest } from './suggest.ts';

type Issue = z.core.$ZodIssue;

export interface Findings {
  readonly problems: Problem[];
  readonly leftOut: ModelPath[];
}

/** Maps in which one bad entry can be left out while the others are checked further. */
const SEPARABLE = ['dimensions', 'measures', 'joins', 'fields', 'mask', 'rows'];
const KINDS: Record<string, string> = {
  string: 'text',
  object: 'a map',
  record: 'a map',
  array: 'a list',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
};

/** Words zod's issues. An unknown key's message carries the known keys, which the finished issue would not hold. */
const wording: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'unrecognized_keys') return Object.keys((issue.inst as z.ZodObject).shape).join();
  if (issue.code === 'invalid_value') return `expected one of: ${issue.values.join(', ')}`;
  if (issue.code === 'invalid_type') return `expected ${KINDS[issue.expected] ?? issue.expected}`;
  return issue.code === 'too_small' && issue.origin === 'string' ? 'expected text that is not empty' : undefined;
};

/** A file that has not changed gives the same entries at each reload. What is made of them later is remembered likewise. */
const soundEntries = new WeakMap<z.ZodType, WeakMap<object, unknown>>();

/** Reports every fault in an entry, and gives as much of it as is sound. */
export function validate<Output>(
  schema: z.ZodType<Output>,
  written: unknown,
  at: ModelPath,
  findings: Findings,
): Output | undefined {
  const sound = remember(soundEntries, schema, () => new WeakMap());
  if (isMapping(written) && sound.has(written)) return sound.get(written) as Output;
  const entry = withoutEmptyKeys(written ?? {});
  const result = schema.safeParse(entry, { error: wording });
  if (result.success && isMapping(written)) sound.set(written, result.data);
  if (result.success) return result.data;
  const repaired = structuredClone(entry);
  const issues = result.error.issues.flatMap(likeliest);
  // A missing key needs no report if its misspelling has one.
  const misspelled = new Set(issues.flatMap(keysMeant));
  for (const issue of issues) {
    const path = issue.path as ModelPath;
    if (issue.code === 'unrecognized_keys') {
      findings.problems.push(
        ...repairKeys(valueAt(repaired, path), issue.keys, issue.message.split(','), [...at, ...path]),
      );
      continue;
    }
    if (!misspelled.has(path.join())) findings.problems.push(problemOf(issue, entry, at));
  }
  return soundPart(schema, repaired, at, findings);
}

function soundPart<Output>(
  schema: z.ZodType<Output>,
  entry: unknown,
  at: ModelPath,
  findings: Findings,
): Output | undefined {
  for (const { path } of schema.safeParse(entry).error?.issues.flatMap(likeliest) ?? []) {
    const [map = '', name] = path.map(String);
    const holder = valueAt(entry, at[0] === 'settings' ? [] : [map]);
    if (at[0] === 'settings' && isMapping(holder)) delete holder[map];
    else if (name !== undefined && SEPARABLE.includes(map) && isMapping(holder)) {
      delete holder[name];
      findings.leftOut.push([...at, map, name]);
    }
  }
  const { data } = schema.safeParse(entry);
  if (data === undefined) findings.leftOut.push(at);
  return data;
}

/** `joins:` with nothing under it is no joins. Any other empty key is more likely a slip, and is reported. */
function withoutEmptyKeys(entry: unknown): unknown {
  if (!isMapping(entry)) return entry;
  const mayBeEmpty = ['dimensions', 'measures', 'joins', 'has_many', 'description'];
  return Object.fromEntries(
    Object.entries(entry).filter(([key, value]) => value !== null || !mayBeEmpty.includes(key)),
  );
}

function valueAt(root: unknown, path: readonly PropertyKey[]): unknown {
  return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], root);
}

/** Of the forms that a value may take, the issues of the one that the writer most likely meant. */
function likeliest(issue: Issue): Issue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const forms = issue.errors.map((issues) => issues.flatMap(likeliest));
  const isOtherKind = (each: Issue): boolean =>
    each.path.length === 0 && /^invalid_(type|union|value)$/.test(each.code);
  const meant = forms.find((issues) => !issues.some(isOtherKind));
  if (meant) return meant.map((each) => ({ ...each, path: [...issue.path, ...each.path] }));
  const kinds = new Set(forms.flat().flatMap(({ message }) => message.replace(/^expected /, '').split(', or ')));
  if (kinds.has('text')) for (const alsoText of ['a number', 'true or false']) kinds.delete(alsoText);
  return [{ ...issue, message: `expected ${[...kinds].join(', or ')}` }];
}

function keysMeant(issue: Issue): string[] {
  if (issue.code !== 'unrecognized_keys') return [];
  return issue.keys.map((key) => [...issue.path, closestName(key, issue.message.split(','))].join());
}

/** Reports unknown keys and reads each as the key that was likely meant, so that the rest can still be checked. */
function repairKeys(holder: unknown, keys: readonly string[], known: readonly string[], at: ModelPath): Problem[] {
  return keys.map((key) => {
    const meant = closestName(key, known);
    if (isMapping(holder)) {
      if (meant !== undefined) holder[meant] ??= holder[key];
      delete holder[key];
    }
    const hint = /[()\s]/.test(key) ? 'Inside { }, a value that holds a comma needs quotes.' : suggest(key, known);
    return { at: [...at, key], within: 'key', message: `Unknown key "${key}"`, hint };
  });
}

function problemOf({ path, message }: Issue, entry: unknown, at: ModelPath): Problem {
  const full = [...at, ...(path as ModelPath)];
  const name = full.findLast((key) => typeof key === 'string');
  if (path.length > 0 && valueAt(entry, path) === undefined && message.startsWith('expected')) {
    return { at: full.slice(0, -1), within: 'key', message: `"${name}" is missing` };
  }
  return { at: full, message: `In "${name}": ${message.replace(/^[A-Z]/, (letter) => letter.toLowerCase())}` };
}
