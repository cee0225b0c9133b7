import { type Command, InvalidArgumentError } from 'commander';
import type { ServeOptions } from '../serve.ts';

export function register(program: Command): void {
  program
    .command('serve')
    .description('serve the model over GraphQL, with webhooks and the studio')
    .option('--port <number>', 'the HTTP port', portNumber, 4000)
    .option('--host <address>', 'the address to listen on', process.env.BASEVIEW_HOST || '127.0.0.1')
    .option('--sql-port <number>', 'also speak the Postgres wire protocol on this port', portNumber)
    .option('--sql-tls-cert <file>', "the SQL port's certificate, in PEM")
    .option('--sql-tls-key <file>', "the SQL port's private key, in PEM")
    .action(async (options: ServeOptions, command: Command) => {
      const { sqlPort, sqlTlsCert, sqlTlsKey } = options;
      if ((sqlTlsCert || sqlTlsKey) && !(sqlTlsCert && sqlTlsKey && sqlPort !== undefined)) {
        command.error('error: TLS needs all of --sql-port, --sql-tls-cert and --sql-tls-key');
      }
      const { serve } = await import('../serve.ts');
      await serve(options);
    });
}

function portNumber(written: string): number {
  if (!/^\d{1,5}$/.test(written) || Number(written) > 65_535)
    throw new InvalidArgumentError('Give a number up to 65535.');
  return Number(written);
}
