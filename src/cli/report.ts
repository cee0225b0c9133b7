import { CommanderError } from 'commander';
import { BaseviewError } from '../query/errors.ts';

const FAILED = 1;
const WRONG_USAGE = 2;

/** Prints why a command failed, with no stack trace unless debug logs are on, and gives the exit status. */
export function reportFailure(error: unknown): number {
  // Commander has printed its own message, or the help that was asked for.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : WRONG_USAGE;
  if (process.env.BASEVIEW_LOG_LEVEL === 'debug') console.error(error);
  else console.error(describeFailure(error));
  return FAILED;
}

export function describeFailure(error: unknown): string {
  if (error instanceof BaseviewError) {
    return [`${error.code}: ${error.message}`, error.adminDetail].filter(Boolean).join('\n');
  }
  return `error: ${error instanceof Error ? error.message : String(error)}`;
}
