// Asks both models for each measure's total and each saved query's answer, as the admin, wherever their SQL differs.
import { accessFor } from '../../access/access.ts';
import { ADMIN } from '../../access/caller.ts';
import { type PlannedInput, planInput } from '../../api/named-queries.ts';
import type { Generation, View } from '../../bind/generation.ts';
import type { Database } from '../../db/database.ts';
import type { TextRow } from '../../db/send.ts';
import { runTrials } from '../../engine/trial.ts';
import { definitionAt } from '../../pipeline/run/redefined.ts';
import type { Plan } from '../../plan/plan.ts';
import { groupBy } from '../../query/collections.ts';
import { isTimeKind } from '../../query/data-type.ts';
import { BaseviewError } from '../../query/errors.ts';
import { printInline } from '../../sql/print.ts';
import { comparableRows, formatRow, rowsMissingFrom } from '../comparable-rows.ts';
import { counted } from '../wording.ts';
import type { Change, Models } from './changes.ts';

/** What to ask each model. A measure has several ways of asking, of which the first that the old model allows is used. */
interface Question {
  readonly subject: string;
  readonly before: readonly Input[];
  readonly after?: Input;
  readonly isMeasure?: boolean;
}

interface Input {
  readonly view: string;
  readonly fields: readonly object[];
}

/** A question whose SQL differs between the models. */
interface Pair {
  readonly subject: string;
  readonly input: Input;
  readonly old: Plan;
  readonly current: Plan;
  /** The totals that have the same text here can be asked in one query. */
  readonly together?: string;
}

export async function numberChanges(models: Models, database: Database): Promise<Change[]> {
  const now = Date.now();
  const changes = reloadedTables(models, database);
  const questions: Question[] = [];
  for (const view of models.after.views.values()) {
    const old = models.before.views.get(view.name);
    const reason = old?.unavailable ?? view.unavailable;
    if (old && reason)
      changes.push({
        kind: 'unknown',
        subject: view.name,
        text: `in the ${old.unavailable ? 'old' : 'new'} model, ${reason}`,
      });
    else if (old) questions.push(...totalsOf(old, view));
  }
  for (const [name, { input, test }] of models.before.model.queries) {
    if (test?.given.size) continue;
    questions.push({ subject: `query ${name}`, before: [input], after: models.after.model.queries.get(name)?.input });
  }
  const pairs: Pair[] = [];
  for (const question of questions) {
    const outcome = planned(question, models, now);
    if (outcome && 'kind' in outcome) changes.push({ ...outcome, subject: question.subject });
    else if (outcome) pairs.push(outcome);
  }
  for (const alike of groupBy(pairs, ({ subject, together }) => together ?? subject)) {
    const moves = alike.length > 1 ? await compareTogether(alike, models, database, now) : undefined;
    if (moves) changes.push(...moves);
    else for (const pair of alike) changes.push(...(await compareAlone(pair, models, database)));
  }
  const places = new Map(questions.map(({ subject }, place) => [subject, place]));
  return changes.sort((a, b) => (places.get(a.subject) ?? -1) - (places.get(b.subject) ?? -1));
}

/** A measure that has no total, such as last month's revenue, is compared by period or by a dimension. */
function totalsOf(old: View, view: View): Question[] {
  const dimensions = [...old.fields.values()].filter(
    ({ name, kind }) => kind === 'dimension' && view.fields.get(name)?.kind === kind,
  );
  const times = dimensions.filter(({ type }) => isTimeKind(type.kind)).map(({ name }) => name);
  const periods = times.flatMap((name) => ['MONTH', 'DAY'].map((grain) => [{ name, grain }]));
  const groupings = [[], ...periods, ...dimensions.map(({ name }) => [{ name }])];
  return [...old.fields.values()].flatMap((field) => {
    if (field.kind !== 'measure' || view.fields.get(field.name)?.kind !== 'measure') return [];
    const { name, requires = [] } = field;
    const inputs = groupings.map((grouping) => {
      const required = requires.filter((each) => !grouping.some((other) => other.name === each));
      return { view: view.name, fields: [...required.map((each) => ({ name: each })), ...grouping, { name }] };
    });
    return { subject: `${view.name}.${name}`, before: inputs, isMeasure: true };
  });
}

function planned(
  question: Question,
  { before, after }: Models,
  now: number,
): Pair | Omit<Change, 'subject'> | undefined {
  const plan = (input: object, generation: Generation) => planInput(input, accessFor(generation, ADMIN), now);
  const [first] = question.before;
  const input = question.before.find((each) => !(plan(each, before) instanceof BaseviewError)) ?? (first as Input);
  const [old, current] = [plan(input, before), plan(question.after ?? input, after)];
  // A view that cannot answer has a line of its own.
  if ([old, current].some((each) => each instanceof BaseviewError && each.code === 'UNAVAILABLE')) return undefined;
  if (old instanceof BaseviewError) return { kind: 'unknown', text: old.message };
  if (current instanceof BaseviewError)
    return { kind: 'breaks', text: `can no longer be asked as before. ${current.message}` };
  const sqlOf = ({ plan }: PlannedInput): string => `${plan.timeZone} ${printInline(plan.statement)}`;
  if (sqlOf(old) === sqlOf(current) && before.model.settings.time_zone === after.model.settings.time_zone)
    return undefined;
  const isTotal = question.isMeasure && input === first;
  const together = isTotal ? JSON.stringify([input.view, input.fields.slice(0, -1)]) : undefined;
  return { subject: question.subject, input, old: old.plan, current: current.plan, together };
}

async function answers(old: Plan, current: Plan, { before, after }: Models, database: Database) {
  const [was = [], is = []] = await runTrials(database, [
    { plan: old, settings: before.model.settings },
    { plan: current, settings: after.model.settings },
  ]);
  return [comparableRows(was, old), comparableRows(is, current)] as const;
}

/** A new filter or join moves every measure of a view, and each would read the same rows again. Gives nothing on a failure. */
async function compareTogether(
  pairs: readonly [Pair, ...Pair[]],
  models: Models,
  database: Database,
  now: number,
): Promise<Change[] | undefined> {
  const { view, fields } = pairs[0].input;
  const grouping = fields.slice(0, -1);
  const input = { view, fields: [...grouping, ...pairs.map((pair) => pair.input.fields.at(-1))] };
  const [old, current] = [models.before, models.after].map((each) => planInput(input, accessFor(each, ADMIN), now));
  if (!old || !current || old instanceof BaseviewError || current instanceof BaseviewError) return undefined;
  try {
    const [was, is] = await answers(old.plan, current.plan, models, database);
    return pairs.flatMap(({ subject }, index) => {
      const own = (row: TextRow): TextRow => [...row.slice(0, grouping.length), row[grouping.length + index] ?? null];
      return moveOf(subject, was.map(own), is.map(own));
    });
  } catch (error) {
    if (error instanceof BaseviewError) return undefined;
    throw error;
  }
}

async function compareAlone({ subject, old, current }: Pair, models: Models, database: Database): Promise<Change[]> {
  try {
    return moveOf(subject, ...(await answers(old, current, models, database)));
  } catch (error) {
    if (!(error instanceof BaseviewError)) throw error;
    const text = [error.message, error.adminDetail].filter(Boolean).join(' ');
    // A duplicate key or a formula that fails on the data breaks clients, unless the old model met it too.
    const isFault = error.code === 'KEY_NOT_UNIQUE' || error.code === 'BAD_QUERY';
    const trial = { plan: old, settings: models.before.model.settings };
    const isNew = isFault && (await runTrials(database, [trial]).then(Boolean, () => false));
    return [isNew ? { kind: 'breaks', subject, text: `now fails. ${text}` } : { kind: 'unknown', subject, text }];
  }
}

function moveOf(subject: string, was: readonly TextRow[], is: readonly TextRow[]): Change[] {
  const text = describeMove(was, is);
  return text === undefined ? [] : [{ kind: 'moves', subject, text }];
}

function describeMove(was: readonly TextRow[], is: readonly TextRow[]): string | undefined {
  const [gone, come] = [rowsMissingFrom(is, was), rowsMissingFrom(was, is)];
  if (gone.length + come.length === 0) return undefined;
  const [from, to] = [gone[0], come[0]].map((row) => (row ? formatRow(row) : 'no row'));
  if (was.length === 1 && is.length === 1) return `${from} → ${to}`;
  const sizes =
    was.length === is.length
      ? `${gone.length} of ${counted(was.length, 'row')} changed`
      : `${counted(was.length, 'row')} → ${is.length}`;
  return `${sizes}, such as (${from}) → (${to})`;
}

/** Both models read the rows that are stored now, so a change to how a table is filled cannot show in the numbers. */
function reloadedTables({ before, after }: Models, database: Database): Change[] {
  const definitionIn = (generation: Generation, name: string): string | undefined => {
    const { model } = generation;
    const table = model.tables.get(name);
    return table?.isStored
      ? definitionAt({ database, model, models: { current: () => generation } }, table, 0)
      : undefined;
  };
  return [...after.model.tables.keys()]
    .filter((name) => before.model.tables.has(name) && definitionIn(before, name) !== definitionIn(after, name))
    .map((name) => ({
      kind: 'unknown',
      subject: `table ${name}`,
      text: 'is filled in another way, which only a build would show',
    }));
}
