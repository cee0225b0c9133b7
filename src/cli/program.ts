import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { register as advise } from './commands/advise.ts';
import { register as build } from './commands/build.ts';
import { register as check } from './commands/check.ts';
import { register as exportTable } from './commands/export.ts';
import { register as init } from './commands/init.ts';
import { register as move } from './commands/move.ts';
import { register as purge } from './commands/purge.ts';
import { register as query } from './commands/query.ts';
import { register as replay } from './commands/replay.ts';
import { register as schema } from './commands/schema.ts';
import { register as sendSamples } from './commands/send-samples.ts';
import { register as serve } from './commands/serve.ts';
import { register as test } from './commands/test.ts';
import { register as token } from './commands/token.ts';

const COMMANDS = [
  init,
  serve,
  check,
  query,
  schema,
  token,
  build,
  test,
  exportTable,
  purge,
  replay,
  sendSamples,
  advise,
  move,
];

export function createProgram(): Command {
  const { version, description } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const program = new Command('baseview')
    .description(description)
    .version(version)
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();
  for (const register of COMMANDS) register(program);
  for (const command of program.commands) {
    if (command.options.some((option) => option.long === '--model')) continue;
    command.option('--model <dir>', 'the folder that holds the model', 'semantic');
  }
  return program;
}
