import { type DestinationStream, destination, type Logger, levels, pino, stdTimeFunctions } from 'pino';
import type { Environment } from '../db/settings.ts';

const STANDARD_ERROR = 2;
const BATCH_MS = 20;
const LEVELS = [...Object.keys(levels.values), 'silent'];

interface LogDefaults {
  readonly level?: string;
  readonly format?: 'json' | 'text';
}

/** Writes to standard error: text for a person at a terminal, and otherwise a JSON object on each line. */
export function createLog(env: Environment, defaults: LogDefaults = {}): Logger {
  const level = env.BASEVIEW_LOG_LEVEL || defaults.level || 'info';
  if (!LEVELS.includes(level)) throw new Error(`BASEVIEW_LOG_LEVEL must be one of ${LEVELS.join(', ')}.`);
  const format = defaults.format ?? (process.stderr.isTTY ? 'text' : 'json');
  const options = {
    level,
    base: undefined,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
    serializers: { err: describeError },
  };
  if (format === 'text') return pino(options, { write: (line) => process.stderr.write(asText(line)) });
  // If nothing reads the log, lines are dropped rather than kept in memory without end.
  return pino(options, inBatches(destination({ dest: STANDARD_ERROR, sync: false, maxLength: 2 ** 25 })));
}

/** Each query logs a line, and writing them one by one takes a sixth of a cached answer's time. A lone line does not wait. */
function inBatches(stream: DestinationStream): DestinationStream {
  let waiting: string | undefined;
  function flush(): void {
    process.off('exit', flush);
    if (waiting) stream.write(waiting);
    waiting = undefined;
  }
  return {
    write(line) {
      if (waiting !== undefined) {
        waiting += line;
        return;
      }
      stream.write(line);
      waiting = '';
      setTimeout(flush, BATCH_MS);
      process.prependListener('exit', flush);
    },
  };
}

/** A driver's error also carries the statement's values, which stay out of the log. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: String(error) };
  const { name, message, code, stack, cause } = error as NodeJS.ErrnoException;
  return { type: name, message, code, stack, cause: cause instanceof Error ? cause.message : undefined };
}

function asText(line: string): string {
  const { time: _time, level, msg, err, ...fields } = JSON.parse(line);
  const details = Object.entries(fields).flatMap(([key, value]) =>
    value === null ? [] : `${key}=${JSON.stringify(value)}`,
  );
  const message = [...new Set([msg, err?.message])].filter(Boolean).join(': ');
  return `${[`${level}:`, message, ...details].join(' ')}\n`;
}
