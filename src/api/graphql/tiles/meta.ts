import type { Answer } from '../../../engine/api.ts';
import { uniqueBy } from '../../../query/collections.ts';
import type { Statement } from '../../../sql/print.ts';
import { projection, type Selected, subselection } from '../selection.ts';
import type { Render } from './tile.ts';

/** Fields for admins are not in other callers' schemas, so they cannot be selected. */
export function renderMeta(field: Selected, timeZone: string): Render {
  const project = projection(field);
  return (answers) => JSON.stringify(project(metaOf(answers, timeZone)));
}

/** Whether a root field selects `meta { asOf }`, which the engine looks up only on request. */
export function selectsAsOf(field: Selected): boolean {
  if (!field.nodes[0].selectionSet) return false;
  return subselection(field).some(
    (member) => member.name === 'meta' && subselection(member).some(({ name }) => name === 'asOf'),
  );
}

export function statementText({ text, values }: Statement): string {
  return [`${text};`, ...values.map((value, index) => `-- $${index + 1} = ${JSON.stringify(value)}`)].join('\n');
}

function metaOf(answers: readonly Answer[], timeZone: string) {
  const plans = answers.map((answer) => answer.plan);
  const isOnCopies = plans.some(({ columnScans }) => columnScans.length > 0);
  return {
    cached: answers.length > 0 && answers.every((answer) => answer.cached),
    rollup: plans[0]?.rollup,
    engine: isOnCopies ? 'COLUMNS' : 'POSTGRES',
    durationMs: Math.max(0, ...answers.map((answer) => answer.durationMs)),
    timeZone,
    asOf: earliestOf(answers.map((answer) => answer.asOf))?.toISOString(),
    warnings: uniqueBy(
      answers.flatMap((answer) => answer.warnings),
      ({ message }) => message,
    ),
    get bases() {
      const all = plans.flatMap((plan) => plan.bases);
      return uniqueBy(all, ({ alias }) => alias).map(({ alias, bases }) => ({ measure: alias, bases }));
    },
    get sql() {
      return plans.map((plan) => statementText(plan.statement)).join('\n\n');
    },
    rollupsPassedOver: plans[0]?.rollupsPassedOver ?? [],
    columnsPassedOver: isOnCopies
      ? undefined
      : (plans[0]?.columnsPassedOver ?? (plans[0]?.rollup && 'a rollup is faster')),
  };
}

/** Unknown if any is. */
function earliestOf(times: readonly (Date | undefined)[]): Date | undefined {
  const earliest = Math.min(...times.map(Number));
  return Number.isFinite(earliest) ? new Date(earliest) : undefined;
}
