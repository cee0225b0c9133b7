import { COLUMNS, type Column, toRow } from '../../api/answer.ts';
import { declared, passed } from '../../api/arguments.ts';
import { useCatalog } from '../../api/catalog.ts';
import { request } from '../../api/client.ts';
import { follow, type Update } from '../../api/streams.ts';
import { wholeLines } from '../../results/pivot.ts';
import type { Table } from '../../results/sheet.ts';
import type { Level, Question } from '../query/question.ts';
import { type Answering, useAnswers } from './use-answers.ts';

export interface Meta {
  readonly cached: boolean;
  readonly rollup: string | null;
  readonly engine: 'COLUMNS' | 'POSTGRES';
  readonly durationMs: number;
  readonly timeZone: string;
  readonly asOf: string | null;
  readonly warnings: readonly { readonly message: string }[];
  readonly sql?: string | null;
  readonly rollupsPassedOver?: readonly { readonly name: string; readonly reason: string }[] | null;
  readonly columnsPassedOver?: string | null;
}

/** Keeps its own question, as it stays on screen while the next one is answered. */
export interface Result extends Table {
  readonly question: Question;
  readonly rowCount: number;
  readonly meta: Meta;
}

type LevelName = `level${number}`;

interface Answered {
  readonly query: Pick<Result, 'columns' | 'rowCount' | 'hasMore' | 'meta'> & Record<'rows' | LevelName, unknown[][]>;
}

const META = 'cached rollup engine durationMs timeZone asOf warnings { message }';
const ADMIN_META = 'sql rollupsPassedOver { name reason } columnsPassedOver';

/** Asking for a total that has no meaning would fail the whole query, so the server is first asked which have one. */
async function levelsOf({ query, totalsBy }: Question, signal: AbortSignal): Promise<Level[]> {
  if (totalsBy.length === 0) return [];
  const selection = { fields: query.fields, where: query.where, keep: query.keep, with: query.with };
  const variables = { view: query.view, ...selection };
  const levels = totalsBy.map(
    (by, index) => `level${index}: totalled(by: ${JSON.stringify(by)}, ${passed(selection)})`,
  );
  const text = `query (${declared(variables)}) { catalog { view(name: $view) { ${levels.join('\n')} } } }`;
  const { catalog } = await request<{ catalog: { view: Record<LevelName, string[]> | null } }>(text, variables, signal);
  return totalsBy
    .map((by, index) => ({ by, measures: catalog.view?.[`level${index}`] ?? [] }))
    .filter(({ measures }) => measures.length > 0);
}

function operationOf({ query }: Question, levels: readonly Level[], isAdmin: boolean): string {
  const totals = levels.map(
    ({ by, measures }, index) =>
      `level${index}: subtotals(by: ${JSON.stringify(by)}, measures: ${JSON.stringify(measures)})`,
  );
  return `(${declared(query)}) {
    query(${passed(query)}) { ${COLUMNS} rows rowCount hasMore ${totals.join(' ')} meta { ${META} ${isAdmin ? ADMIN_META : ''} } }
  }`;
}

function resultOf({ query: answer }: Answered, question: Question, levels: readonly Level[]): Result {
  const { rowCount, hasMore, meta } = answer;
  const columns = answer.columns.map((column): Column => ({ ...column, ...question.presentations[column.name] }));
  const read = (rows: unknown[][] = []): Result['rows'] => rows.map((values) => toRow(values, columns));
  const totals = levels.map((level, index) => ({ ...level, rows: read(answer[`level${index}`]) }));
  const rows = question.pivot && hasMore ? wholeLines(read(answer.rows), columns, question.pivot) : read(answer.rows);
  return { question, columns, rows, totals, rowCount, hasMore, meta };
}

export function useResult(question: Question, live: boolean): Answering<Result> {
  const { isAdmin } = useCatalog().caller;
  async function* updates(signal: AbortSignal): AsyncGenerator<Update<Result>> {
    let levels: Level[] = [];
    const prepare = async (type: string): Promise<{ query: string; variables: object }> => {
      levels = await levelsOf(question, signal);
      return { query: `${type} ${operationOf(question, levels, isAdmin)}`, variables: question.query };
    };
    const ask = (): Promise<Update<Answered>> =>
      prepare('query')
        .then(({ query, variables }) => request<Answered>(query, variables, signal))
        .then(
          (data) => ({ data }),
          (error) => ({ error }),
        );
    for await (const update of live ? follow<Answered>(() => prepare('subscription'), signal) : [ask()]) {
      yield 'data' in update ? { data: resultOf(update.data, question, levels) } : update;
    }
  }
  return useAnswers({ question: JSON.stringify(question), live, updates });
}
