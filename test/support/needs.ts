import { spawnSync } from 'node:child_process';
import { describe, test } from '@jest/globals';
import { postgresPrograms } from './cluster.ts';

/** False when the tests run on the embedded database. */
export const realServer = Boolean(process.env.TEST_DATABASE_URL);

/** `test` and `describe` for cases that need something this machine may lack. Without it they are skipped, by name. */
export function needs(what: string, present: unknown) {
  const marked = <Body>(define: (name: string, body: Body, timeout?: number) => void) => {
    return (name: string, body: Body, timeout?: number) => define(`${name} (needs ${what})`, body, timeout);
  };
  return {
    test: marked<Parameters<typeof test>[1]>(present ? test : test.skip),
    describe: marked<() => void>(present ? describe : describe.skip),
  };
}

export function needsProgram(program: string) {
  return needs(program, spawnSync('sh', ['-c', `command -v ${program}`]).status === 0);
}

export const onRealServer = needs('a Postgres server', realServer);

/** For cases that start, crash or replicate a cluster of their own. */
export const withOwnCluster = needs("Postgres's server programs", realServer && postgresPrograms());
