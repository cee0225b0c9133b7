import type { Command } from 'commander';
import { type CommonOptions, withDatabase } from '../with-runtime.ts';

export function register(program: Command): void {
  program
    .command('check')
    .description('validate the model against the database')
    .option('--access', 'also show what each profile has restricted, hidden and masked')
    .action(async (options: CommonOptions & { readonly access?: boolean }) => {
      const { check } = await import('../check.ts');
      const passed = await withDatabase((database) => check(database, options), { readOnly: true });
      if (!passed) process.exitCode = 1;
    });
}
