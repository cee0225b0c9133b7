#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';
import { createProgram } from './program.ts';
import { reportFailure } from './report.ts';

// V8 lets garbage reach four times the live heap before it collects, and a busy server or a long export gets there.
setFlagsFromString('--heap-growing-percent=100');

// A reader such as `head` may stop early, which is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  process.exit(error.code === 'EPIPE' ? undefined : reportFailure(error));
});

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error);
}
