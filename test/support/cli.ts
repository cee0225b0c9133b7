import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { afterFile } from './cleanup.ts';

export const PROGRAM = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export interface CliOptions {
  readonly cwd?: string;
  readonly env?: Record<string, string | undefined>;
  readonly input?: string;
}

export interface CliResult {
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
  /** Both streams, in the order they arrived. */
  readonly output: string;
}

export interface CliRun {
  readonly child: ChildProcess;
  readonly finished: Promise<CliResult>;
  /** What it has printed so far. */
  output(): string;
}

/** Starts the built command. A string is split at spaces. It is killed, at the latest, when the test file ends. */
export function startCli(args: string | string[], { cwd, env, input }: CliOptions = {}): CliRun {
  const words = typeof args === 'string' ? args.split(' ').filter(Boolean) : args;
  const child = spawn(process.execPath, [PROGRAM, ...words], {
    cwd,
    env: { ...process.env, DATABASE_URL: undefined, BASEVIEW_SCHEMA: undefined, ...env },
  });
  const printed = { stdout: '', stderr: '', output: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      printed[stream] += text;
      printed.output += text;
    });
  }
  child.stdin.end(input);
  const finished = once(child, 'close').then(([status]) => ({ status, ...printed }));
  afterFile(() => child.kill('SIGKILL') && finished);
  return { child, finished, output: () => printed.output };
}

export function runCli(args: string | string[], options?: CliOptions): Promise<CliResult> {
  return startCli(args, options).finished;
}
