import { PostgresError, type Sql } from 'postgres';
import { quoteName } from '../../sql/print.ts';
import { firstValue, run } from '../send.ts';
import type { SurveyedTable } from './survey.ts';

/** Asks the rows whether a key or a foreign key that is not declared would hold. */
export interface KeyProbe {
  /** Whether the table has rows, and the column a different value in each. */
  isKey(table: SurveyedTable, column: string): Promise<boolean>;
  /**
   * The share of the child's values that the parent has, going by the child's first rows. It is 0 if there are none. Values
   * count by their rows or once each, whichever gives more: a placeholder such as -1 can fill many rows.
   */
  matchedShare(child: SurveyedTable, column: string, parent: SurveyedTable, key: string): Promise<number>;
  /** What could not be asked in time, or at all, and so counts as not confirmed. */
  readonly unanswered: readonly string[];
}

const SAMPLE_ROWS = 100_000;
const TIME_LIMIT = '15s';

export function createKeyProbe(sql: Sql): KeyProbe {
  const unanswered: string[] = [];
  async function ask(subject: string, query: string): Promise<string | undefined> {
    try {
      return await sql.begin('read only', async (tx) => {
        await run(tx, `set local statement_timeout = '${TIME_LIMIT}'`);
        return firstValue(tx, query);
      });
    } catch (error) {
      if (!(error instanceof PostgresError)) throw error;
      unanswered.push(`${subject} (${error.message})`);
      return undefined;
    }
  }
  return {
    unanswered,
    async isKey({ from }, column) {
      const name = quoteName(column);
      const isUnique = (rows: string): string =>
        `(select count(*) > 0 and count(*) = count(distinct ${name}) from ${rows} as rows)`;
      // A large table that is not unique mostly shows it in its first rows.
      const sample = `(select ${name} from ${from} limit ${SAMPLE_ROWS})`;
      return (
        (await ask(`${from}.${column}`, `select case when ${isUnique(sample)} then ${isUnique(from)} end`)) === 't'
      );
    },
    async matchedShare(child, column, parent, key) {
      const [own, theirs] = [quoteName(column), quoteName(key)];
      const query = `select greatest(avg(is_found::int), sum(uses * is_found::int) / sum(uses))::float from (
        select child.uses, parent.${theirs} is not null as is_found from (
          select value, count(*) as uses
          from (select ${own} as value from ${child.from} where ${own} is not null limit ${SAMPLE_ROWS}) as sample group by 1
        ) as child left join ${parent.from} as parent on parent.${theirs} = child.value
      ) as checked`;
      return Number((await ask(`${child.from}.${column}`, query)) ?? 0);
    },
  };
}
