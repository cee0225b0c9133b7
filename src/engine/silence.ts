import type { Database } from '../db/database.ts';
import { BaseviewError } from '../query/errors.ts';

const RECHECK_MS = 250;

/** Past the limit, work is waited for only while the database answers. A query's own limits need it to answer a cancel. */
export function unlessSilent<Result>(database: Database, limitMs: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const check = (): void => {
      if (database.inDoubt())
        reject(new BaseviewError('UNAVAILABLE', 'The database does not answer. Try again shortly.'));
      else timer = setTimeout(check, RECHECK_MS);
    };
    let timer = setTimeout(check, limitMs);
    work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}
