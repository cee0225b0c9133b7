import { parse } from 'lossless-json';

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/**
 * Stands for a number whose digits a JavaScript number would change, and prints as those digits. It is a function
 * because GraphiQL's table and tree take any object for a record, and print all else.
 */
function exactNumber(digits: string): unknown {
  return Object.assign(() => digits, { toString: () => digits, toJSON: () => JSON.rawJSON(digits) });
}

function parseNumber(digits: string): unknown {
  const number = Number(digits);
  return String(number) === digits ? number : exactNumber(digits);
}

export function parseExactly(text: string): unknown {
  return parse(text, null, { parseNumber });
}
