const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MAYBE_INEXACT = /[\d.]{16}|\d[eE][+-]?\d{3}/;

/** A number as written: a JavaScript number if that keeps every digit, else the text itself. */
export function exactNumber(written: string): number | string {
  const value = Number(written);
  return !MAYBE_INEXACT.test(written) || String(value) === written ? value : written;
}

/** Like JSON.parse, but a number that a double would round becomes a string of its digits. */
export function parseExactJson(text: string): unknown {
  const parsed: unknown = JSON.parse(text);
  if (!MAYBE_INEXACT.test(text)) return parsed;
  const quoted = (written: string): string => (typeof exactNumber(written) === 'number' ? written : `"${written}"`);
  return JSON.parse(replaceNumbers(text, quoted));
}

/** Rewrites each number in text that is valid JSON. */
export function replaceNumbers(text: string, replace: (written: string) => string): string {
  return text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : replace(token)));
}
