import type { Command } from 'commander';
import { type CommonOptions, withRuntime } from '../with-runtime.ts';

export function register(program: Command): void {
  program
    .command('purge')
    .description('erase one key from a table, its lists, history, snapshots, changes and raw events')
    .argument('<table>', 'a table that Baseview fills')
    .requiredOption(
      '--key <value>',
      'the key; repeat it for each column of a longer one',
      (value: string, earlier: string[] = []) => [...earlier, value],
    )
    .action(async (table: string, options: CommonOptions & { readonly key: string[] }) => {
      const { rows, events, copies, failures } = await withRuntime(options, ({ builder }) =>
        builder.purge(table, options.key),
      );
      for (const [name, count] of rows) console.log(`${name}: ${count} erased`);
      if (events !== undefined && !rows.has(table)) console.log(`${table}: erased, with its lists`);
      if (events !== undefined) console.log(`raw events: ${events} erased`);
      if (copies.length) console.log(`Build or purge what is made from it too: ${copies.join(', ')}.`);
      if (failures.length)
        throw new Error(`The erasure may be incomplete. Mend this and purge again.\n${failures.join('\n')}`);
    });
}
