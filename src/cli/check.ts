import { openModel } from '../bind/bind.ts';
import type { Database } from '../db/database.ts';
import { formatProblems } from '../model/problems.ts';

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

/** Prints every problem of the model, and says whether it passed. */
export async function check(database: Database, options: { model: string; access?: boolean }): Promise<boolean> {
  const { generation, problems: found } = await openModel(options.model, database);
  const { model } = generation;
  const problems = found.map((problem) => (problem.failsCheck ? { ...problem, warning: false } : problem));
  const errors = problems.filter((problem) => !problem.warning).length;
  if (problems.length > 0) console.error(`${formatProblems(model, problems)}\n`);
  if (errors > 0) {
    console.error(`Found ${count(errors, 'error')}.`);
    return false;
  }
  const sizes = [
    count(model.tables.size, 'table'),
    count(model.views.size, 'view'),
    count(model.profiles.size, 'profile'),
  ];
  console.log(`The model is sound: ${sizes.join(', ')}.`);
  return true;
}
