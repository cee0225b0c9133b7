import { parse } from 'lossless-json';

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** A number whose digits a JavaScript number would change. */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }

  toJSON(): unknown {
    return JSON.rawJSON(this.digits);
  }
}

function parseNumber(digits: string): number | ExactNumber {
  const number = Number(digits);
  return String(number) === digits ? number : new ExactNumber(digits);
}

export function parseExactly(text: string): unknown {
  return parse(text, null, { parseNumber });
}
