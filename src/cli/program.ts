// The usage of every command. A command's code is in commands/, and is loaded only when it runs, which keeps start-up
// and --help quick.

import { Argument, Command, Option } from 'commander';
import { PACKAGE } from '../api/package.ts';
import { addClaim, addNames, addValue, lifetimeSeconds, portNumber } from './arguments.ts';
import { TEMPLATES } from './init/write.ts';

/** The options that every command has. */
export interface CommonOptions {
  readonly model: string;
}

type CommandModule = { run(...args: never[]): Promise<void> };

const CLAIM_HELP = 'a claim; repeat a name for a list. A value that is valid JSON is read as JSON';

export function createProgram(): Command {
  const program = new Command('baseview')
    .description(PACKAGE.description)
    .version(PACKAGE.version)
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();
  const command = (name: string, load: () => Promise<CommandModule>): Command =>
    program.command(name).action(async (...args) => (await load()).run(...(args as never[])));

  const template = new Option('--template <name>', 'start from a ready-made model');
  command('init', () => import('./commands/init.ts'))
    .description('write a starter model: from the database at DATABASE_URL, or else from a template')
    .option('--schema <names...>', 'the database schemas to read (default: public)')
    .addOption(template.choices(Object.keys(TEMPLATES)).conflicts('schema'));

  command('import', () => import('./commands/import.ts'))
    .description("write a model from another tool's project, and list what could not be mapped")
    .addArgument(new Argument('<tool>', 'whose project it is').choices(['dbt', 'cube']))
    .argument('<folder>', 'the project')
    .option('--schema <name>', 'the schema of the relations for which the project names none (default: public)');

  command('serve', () => import('./commands/serve.ts'))
    .description('serve the model over GraphQL, with webhooks and the studio')
    .option('--port <number>', 'the HTTP port', portNumber, 4000)
    .option('--host <address>', 'the address to listen on', process.env.BASEVIEW_HOST || '127.0.0.1')
    .option('--sql-port <number>', 'also speak the Postgres wire protocol on this port', portNumber)
    .option('--sql-tls-cert <file>', "the SQL port's certificate, in PEM")
    .option('--sql-tls-key <file>', "the SQL port's private key, in PEM");

  command('check', () => import('./commands/check.ts'))
    .description('validate the model against the database')
    .option('--access', 'also show what each profile has restricted, hidden and masked');

  command('diff', () => import('./commands/diff.ts'))
    .description('list what a change to the model would break, expose or move; it changes nothing')
    .argument('<old>', 'the earlier model: a folder, or a git revision such as main')
    .addOption(new Option('--format <format>', 'how to print it').choices(['text', 'markdown']).default('text'));

  withCaller(command('query', () => import('./commands/query.ts')))
    .description('run a GraphQL document and print the answer')
    .argument('<document>', 'the document, a file that holds it, or - for standard input')
    .addOption(new Option('--format <format>', 'how to print it').choices(['table', 'csv', 'json']).default('table'))
    .addOption(new Option('--sql', 'print the SQL instead of running it').conflicts('format'))
    .option('--variables <json>', 'the variables, as a JSON object or a file that holds one')
    .option('--operation <name>', 'which operation to run, if the document has several')
    .addHelpText('after', `\nExample:\n  baseview query '{ sales { rows { country revenue } } }'`);

  withCaller(command('schema', () => import('./commands/schema.ts'))).description(
    'print the whole GraphQL schema, for code generators',
  );

  withCaller(command('mcp', () => import('./commands/mcp.ts'))).description(
    'serve the model to an AI agent over standard input and output',
  );

  const expiresIn = new Option('--expires-in <time>', 'such as 15m, 12h or 30d');
  command('token', () => import('./commands/token.ts'))
    .description('print a signed token')
    .requiredOption('--profile <name>', 'a profile of the model, or baseview:admin; may be repeated', addNames)
    .option('--claim <name=value>', CLAIM_HELP, addClaim)
    .addOption(expiresIn.argParser(lifetimeSeconds).default(86_400, '1d'));

  withSelection(command('build', () => import('./commands/build.ts')))
    .description('load, derive, snapshot and test tables, in dependency order')
    .option('--full-refresh', 'read every source from the start; history and snapshots are kept')
    .option('--take-over', 'replace tables even though a running server defines them differently');

  withSelection(command('test', () => import('./commands/test.ts')))
    .description('run the tests of tables and of saved queries, and build nothing')
    .option('--query <names...>', 'run only the tests of these saved queries');

  command('export', () => import('./commands/export.ts'))
    .description('write a table to a file, which is replaced in one step')
    .argument('<table>', 'a table of the model, its history or its snapshots')
    .requiredOption('--to <file>', 'a path that ends in .csv, .xlsx, .parquet or .jsonl')
    .option('--bom', 'start a CSV file with a byte-order mark, which Excel needs to read it as UTF-8');

  command('purge', () => import('./commands/purge.ts'))
    .description('erase one key from a table, its lists, history, snapshots, changes and raw events')
    .argument('<table>', 'a table that Baseview fills')
    .requiredOption('--key <value>', 'the key; repeat it for each column of a longer one', addValue);

  command('prune', () => import('./commands/prune.ts'))
    .description('list the replication slots, rollups and triggers that this model does not name, and remove them now')
    .option('--dry-run', 'only list them')
    .option('--take-over', 'end the replication of a table even though a running server has it');

  command('replay', () => import('./commands/replay.ts'))
    .description('rebuild a webhook table from its raw events, while it goes on answering')
    .argument('<table>', 'a webhook table')
    .option('--accept-loss', 'go on even though rows or columns would be lost, as when their raw events are gone');

  command('send-samples', () => import('./commands/send-samples.ts'))
    .description('post made-up, signed GitHub events to a running server, which stores them like real ones')
    .option('--url <url>', 'the server', 'http://127.0.0.1:4000');

  command('advise', () => import('./commands/advise.ts')).description(
    'print, as YAML, the rollups and indexes that would save the logged queries the most time',
  );

  command('move', () => import('./commands/move.ts')).description(
    'copy the embedded database to the Postgres at DATABASE_URL',
  );

  for (const each of program.commands) each.option('--model <dir>', 'the folder that holds the model', 'semantic');
  return program;
}

function withCaller(command: Command): Command {
  return command
    .option('--as <profile>', 'act as a caller with this profile, instead of as the admin; may be repeated', addNames)
    .option('--claim <name=value>', CLAIM_HELP, addClaim)
    .hook('preAction', () => {
      const { as, claim } = command.opts();
      if (claim && !as) command.error('error: --claim needs --as, since no rule applies to the admin.');
    });
}

function withSelection(command: Command): Command {
  return command
    .option('-s, --select <tables...>', 'name, name+, +name, name+1, tag:x or source:x; a comma means "and"')
    .option('--exclude <tables...>', 'tables to leave out, written the same way')
    .option('--selector <name>', "one of the model's selectors")
    .option('--dry-run', 'list the tables that would run, and run none');
}
