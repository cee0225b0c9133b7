import type { Command } from 'commander';
import { createKeyProbe } from '../../db/catalog/key-probe.ts';
import { type SurveyedTable, survey } from '../../db/catalog/survey.ts';
import type { ModelFile } from '../../model/model.ts';
import { adviseTrackingOfTables } from '../../rollups/tracking-advice.ts';
import { draftFiles } from '../init/draft-files.ts';
import { withGuessedKeys } from '../init/guess-keys.ts';
import { type TEMPLATES, templateFiles, writeModel } from '../init/write.ts';
import type { CommonOptions } from '../program.ts';
import { withDatabase } from '../with-database.ts';
import { counted } from '../wording.ts';

interface Options extends CommonOptions {
  readonly schema?: string[];
  readonly template?: keyof typeof TEMPLATES;
}

export async function run(options: Options, command: Command): Promise<void> {
  const hasDatabase = Boolean(process.env.DATABASE_URL);
  if (options.schema && !hasDatabase) command.error('error: --schema needs DATABASE_URL to be set');
  const template = options.template ?? (hasDatabase ? undefined : 'example');
  const { files, notes } = template
    ? { files: await templateFiles(template), notes: [] }
    : await draft(options.schema ?? ['public']);
  await writeModel(options.model, files);
  const where = options.model === 'semantic' ? '' : ` --model ${options.model}`;
  console.log(`Wrote ${counted(files.length, 'file')} to ${options.model}. Next: baseview serve${where}`);
  for (const note of notes) console.log(note);
}

function guessedJoins(tables: readonly SurveyedTable[]): string | undefined {
  const joins = tables.flatMap(({ from, foreignKeys }) =>
    foreignKeys.flatMap(({ columns, parent, matchedShare }) => {
      if (matchedShare === undefined) return [];
      const shortfall = matchedShare < 1 ? `, which has ${Math.floor(matchedShare * 100)}% of its values` : '';
      return `  ${from}.${columns} → ${parent}${shortfall}`;
    }),
  );
  if (joins.length === 0) return undefined;
  return [
    `Found ${counted(joins.length, 'join')} that the database does not declare, by name and by the rows:`,
    ...joins,
  ].join('\n');
}

function draft(schemas: readonly string[]): Promise<{ files: ModelFile[]; notes: string[] }> {
  return withDatabase(
    async (database) => {
      const probe = createKeyProbe(database.sql);
      const tables = await withGuessedKeys(await survey(database.sql, schemas, Object.values(database.schemas)), probe);
      const notes = [
        guessedJoins(tables),
        probe.unanswered.length > 0 && `These may be keys, but could not be checked: ${probe.unanswered.join(', ')}.`,
        await adviseTrackingOfTables(tables, database),
      ];
      return { files: draftFiles(tables), notes: notes.filter((note) => typeof note === 'string') };
    },
    { readOnly: true },
  );
}
