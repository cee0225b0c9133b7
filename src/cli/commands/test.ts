import type { Command } from 'commander';
import type { CommonOptions } from '../with-runtime.ts';
import { runTables, selecting } from './build.ts';

export function register(program: Command): void {
  selecting(program.command('test').description("run tables' data tests, and build nothing")).action(
    (options: CommonOptions, command: Command) =>
      runTables({ ...options, testsOnly: true, trigger: 'test command' }, command),
  );
}
