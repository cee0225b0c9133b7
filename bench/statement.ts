import type { BenchServer } from './server.ts';

/** The SQL that answers one root field, with the values of its parameters. */
export async function statementOf(server: BenchServer, field: string): Promise<{ text: string; values: string[] }> {
  const { meta } = await server.result(field.replace(/}\s*$/, 'meta { sql } }'));
  const [text = '', ...parameters] = (meta.sql as string).split(/\n-- \$\d+ = /);
  return { text, values: parameters.map((parameter) => JSON.parse(parameter)) };
}
