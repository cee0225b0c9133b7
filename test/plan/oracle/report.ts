import { fillStatements, modelText } from './install.ts';

/** Runs an expectation, and adds to its failure all that is needed to repeat it by hand. */
export function withContext({ world, query, caller, answer }, expectation) {
  try {
    expectation();
  } catch (error) {
    const { statement, message, detail } = answer;
    const sql = statement ? `${statement.text}\n${JSON.stringify(statement.values)}` : `${message}\n${detail}`;
    error.message += `\n\n${[JSON.stringify(query), JSON.stringify(caller), sql, modelText(world), fillStatements(world)].join('\n\n')}`;
    throw error;
  }
}
