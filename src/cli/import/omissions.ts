// The list of what an import left out. Nothing is approximated: a thing is mapped exactly, or it is listed here.
import { SqlSyntaxError } from '../../sql/parse.ts';
import { type Entry, Unmappable } from './entry.ts';

/** Something in the other tool's files. */
export interface Origin {
  readonly entry: Entry;
  /** Such as `metric revenue`. */
  readonly what: string;
}

export class Omissions {
  readonly #lines = new Set<string>();

  add({ entry, what }: Origin, reason: string): void {
    this.#lines.add(`${entry.place}: ${what}: ${reason}`.replace(/\s*\p{Cc}[\s\p{Cc}]*/gu, ' '));
  }

  /** Gives the work's result or, if it finds its thing unmappable, lists that and gives nothing. */
  attempt<Result>(origin: Origin, work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      return this.record(origin, error);
    }
  }

  /** For the `catch` of work that is asynchronous. Any other kind of error is thrown again. */
  record(origin: Origin, error: unknown): undefined {
    if (error instanceof Unmappable) this.add({ ...origin, entry: error.entry ?? origin.entry }, error.message);
    else if (error instanceof SqlSyntaxError) this.add(origin, `Postgres cannot read its SQL (${error.message})`);
    else throw error;
  }

  /** Each as `file:line:column: what: reason`, in the order of the files. */
  get lines(): string[] {
    return [...this.#lines].sort(new Intl.Collator('en', { numeric: true }).compare);
  }
}

/** For work whose failure is listed elsewhere. */
export function orNothing<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof Unmappable || error instanceof SqlSyntaxError) return undefined;
    throw error;
  }
}
