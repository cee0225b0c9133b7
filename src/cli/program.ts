import { readFileSync } from 'node:fs';
import { Command } from 'commander';

const COMMANDS: readonly { register(program: Command): void }[] = [];

export function createProgram(): Command {
  const { version, description } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const program = new Command('baseview')
    .description(description)
    .version(version)
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();
  for (const { register } of COMMANDS) register(program);
  for (const command of program.commands) {
    if (command.options.some((option) => option.long === '--model')) continue;
    command.option('--model <dir>', 'the folder that holds the model', 'semantic');
  }
  return program;
}
