import { readFileSync } from 'node:fs';

export interface DocExample {
  readonly language: string;
  /** What follows the language on the fence's first line. */
  readonly info: string;
  /** The nearest heading above it. */
  readonly heading: string;
  readonly line: number;
  readonly code: string;
}

/** The fenced blocks of a page such as `docs/api.md`, in order. Throws if there is none, so that no test goes empty. */
export function docExamples(page: string, language?: string): DocExample[] {
  const text = readFileSync(new URL(`../../${page}`, import.meta.url), 'utf8');
  const examples: DocExample[] = [];
  let heading = '';
  for (const match of text.matchAll(/^#+ (.*)$|^( *)```(\S*) *(.*)\n([\s\S]*?)^ *```$/gm)) {
    const [, title, indent = '', written = '', info = '', body = ''] = match;
    if (title !== undefined) heading = title;
    else if (language === undefined || written === language) {
      const line = text.slice(0, match.index).split('\n').length;
      examples.push({ language: written, info, heading, line, code: body.replace(new RegExp(`^${indent}`, 'gm'), '') });
    }
  }
  if (examples.length === 0) throw new Error(`${page} has no ${language ?? 'fenced'} example`);
  return examples;
}
