import type { Logger } from 'pino';

export interface RuntimeOptions {
  /** The model's folder. The default is `semantic`. */
  readonly model?: string;
  /** Where the model, files to load and the embedded database are found. The default is the process's. */
  readonly cwd?: string;
  /** DATABASE_URL, secrets and the other settings. The default is the process's. */
  readonly env?: Record<string, string | undefined>;
  readonly log?: Logger;
  /** Accepts a model whose only faults are the types of stored columns, for the build that will replace them. */
  readonly retypes?: boolean;
}

export interface ServerOptions extends RuntimeOptions {
  /** The default is 4000; 0 picks a free port. */
  readonly port?: number;
  /** The default is 127.0.0.1. */
  readonly host?: string;
  /** Also speaks the Postgres wire protocol on this port. */
  readonly sqlPort?: number;
  /** The SQL port's certificate and key, in PEM. */
  readonly sqlTls?: { readonly cert: string; readonly key: string };
}
