import { type Command, Option } from 'commander';
import type { ModelFile } from '../../model/model.ts';
import { TEMPLATES, templateFiles, writeModel } from '../init/write.ts';
import { type CommonOptions, withDatabase } from '../with-runtime.ts';

interface InitOptions extends CommonOptions {
  readonly schema?: string[];
  readonly template?: keyof typeof TEMPLATES;
}

export function register(program: Command): void {
  program
    .command('init')
    .description('write a starter model: from the database at DATABASE_URL, or else from a template')
    .option('--schema <names...>', 'the database schemas to read (default: public)')
    .addOption(
      new Option('--template <name>', 'start from a ready-made model')
        .choices(Object.keys(TEMPLATES))
        .conflicts('schema'),
    )
    .action(async (options: InitOptions, command: Command) => {
      const hasDatabase = Boolean(process.env.DATABASE_URL);
      if (options.schema && !hasDatabase) command.error('error: --schema needs DATABASE_URL to be set');
      const template = options.template ?? (hasDatabase ? undefined : 'example');
      const files = await (template ? templateFiles(template) : filesFromDatabase(options.schema ?? ['public']));
      await writeModel(options.model, files);
      const where = options.model === 'semantic' ? '' : ` --model ${options.model}`;
      console.log(
        `Wrote ${files.length === 1 ? '1 file' : `${files.length} files`} to ${options.model}. Next: baseview serve${where}`,
      );
    });
}

async function filesFromDatabase(schemas: readonly string[]): Promise<ModelFile[]> {
  const [{ survey }, { draftFiles }] = await Promise.all([
    import('../init/survey.ts'),
    import('../init/draft-files.ts'),
  ]);
  return draftFiles(
    await withDatabase(({ sql, schemas: own }) => survey(sql, schemas, Object.values(own)), { readOnly: true }),
  );
}
