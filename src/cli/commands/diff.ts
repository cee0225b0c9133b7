import { KINDS } from '../diff/changes.ts';
import { diff } from '../diff/diff.ts';
import { type Format, formatChanges } from '../diff/report.ts';
import type { CommonOptions } from '../program.ts';
import { withDatabase } from '../with-database.ts';

export async function run(old: string, options: CommonOptions & { readonly format: Format }): Promise<void> {
  const changes = await withDatabase((database) => diff(database, old, options.model), { readOnly: true });
  console.log(formatChanges(changes, options.format));
  if (changes.some(({ kind }) => KINDS[kind].fails)) process.exitCode = 1;
}
