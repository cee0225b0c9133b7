import { issueToken } from './server/issue-token.ts';
import type { ServerOptions } from './server/options.ts';
import { startServer } from './server/server.ts';

export { BaseviewError, type ErrorCode } from './query/errors.ts';
export type { ServerOptions };

export interface TokenOptions {
  readonly profiles: readonly string[];
  /** What the profiles' rules read as `claims.NAME`. */
  readonly claims?: Readonly<Record<string, unknown>>;
  /** The default is an hour. */
  readonly expiresInSeconds?: number;
}

export interface Baseview {
  /** Such as `http://127.0.0.1:4000`. */
  readonly url: string;
  readonly sqlPort: number | undefined;
  /** Signs a token that this server accepts. */
  token(options: TokenOptions): Promise<string>;
  /** Lets requests in progress finish, then releases the ports and the database. */
  close(): Promise<void>;
}

/** Does what `baseview serve` does, in this process, and resolves once it is ready. It handles no signals. */
export async function serve(options: ServerOptions = {}): Promise<Baseview> {
  const { url, sqlPort, ready, runtime, close } = await startServer(options);
  await ready.catch(async (error) => {
    await close();
    throw error;
  });
  return {
    url,
    sqlPort,
    token: ({ profiles, claims = {}, expiresInSeconds = 3600 }) =>
      issueToken(runtime, profiles, claims, expiresInSeconds),
    close,
  };
}
