import { statSync } from 'node:fs';
import type { Database } from '../../db/database.ts';
import { importCube } from '../import/cube/cube.ts';
import { importDbt } from '../import/dbt/dbt.ts';
import { Draft } from '../import/draft.ts';
import type { Importer } from '../import/importer.ts';
import { Omissions } from '../import/omissions.ts';
import { writeModel } from '../init/write.ts';
import type { CommonOptions } from '../program.ts';
import { withDatabase } from '../with-database.ts';
import { counted } from '../wording.ts';

const IMPORTERS = { dbt: importDbt, cube: importCube } satisfies Record<string, Importer>;

interface Options extends CommonOptions {
  readonly schema?: string;
}

export async function run(tool: keyof typeof IMPORTERS, folder: string, { model, schema }: Options): Promise<void> {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`${folder} is not a folder.`);
  const [draft, omissions] = [new Draft(), new Omissions()];
  const fill = (database?: Database) => IMPORTERS[tool]({ folder, schema, database, draft, omissions });
  const hasDatabase = Boolean(process.env.DATABASE_URL);
  const differences = await (hasDatabase ? withDatabase(fill, { readOnly: true }) : fill());
  const files = draft.files();
  printList('Not imported:', omissions.lines);
  if (files.length === 0) throw new Error(`Nothing in ${folder} could be imported, so nothing was written.`);
  await writeModel(model, files);
  printList('Where the meaning differs:', differences);
  const next = `${hasDatabase ? 'baseview serve' : 'set DATABASE_URL and run baseview check'}${model === 'semantic' ? '' : ` --model ${model}`}`;
  console.log(`Wrote ${counted(files.length, 'file')} to ${model}. Next: ${next}`);
}

function printList(title: string, lines: readonly string[]): void {
  if (lines.length > 0) console.log(`${[title, ...lines].join('\n  ')}\n`);
}
