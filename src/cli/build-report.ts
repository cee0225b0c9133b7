import { clearScreenDown, moveCursor } from 'node:readline';
import { stripVTControlCharacters, styleText } from 'node:util';
import type { Observer } from '../pipeline/run/runner.ts';
import { problemsOf } from '../pipeline/run/runs.ts';
import type { Step } from '../pipeline/run/step.ts';
import { counted } from './wording.ts';

const REDRAW_MS = 200;
const LABELS = { RUNNING: 'running', SUCCEEDED: 'ok', FAILED: 'failed', SKIPPED: 'skipped' };
const COLOURS = { RUNNING: 'cyan', SUCCEEDED: 'green', FAILED: 'red', SKIPPED: 'yellow' } as const;

export interface Report extends Observer {
  /** Stops redrawing the tables that are running. */
  stop(): void;
  summarize(steps: readonly Step[]): void;
}

const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(1)} s`;

/** A line for each table as it ends. On a terminal, those still running follow, with their rows and rates. */
export function createReport(tables: readonly string[], output: NodeJS.WriteStream = process.stdout): Report {
  const started = performance.now();
  const running = new Map<string, { readonly since: number; rows: number }>();
  const width = Math.max(0, ...tables.map((table) => table.length));
  const line = (status: Step['status'], table: string, details: readonly string[]): string => {
    const label = LABELS[status].padEnd(7);
    return `${output.isTTY ? styleText(COLOURS[status], label) : label}  ${table.padEnd(width)}  ${details.join(', ')}`.trimEnd();
  };
  let drawn = 0;

  function print(lines: readonly string[]): void {
    if (drawn) {
      moveCursor(output, 0, -drawn);
      clearScreenDown(output);
    }
    const live = [...(output.isTTY ? running : [])].map(([table, { since, rows }]) => {
      const elapsed = performance.now() - since;
      const rate = `${counted(Math.round((1000 * rows) / elapsed), 'row')} a second`;
      return line('RUNNING', table, [...(rows ? [`${counted(rows, 'row')} read`, rate] : []), seconds(elapsed)]).slice(
        0,
        output.columns || undefined,
      );
    });
    drawn = live.length;
    output.write([...lines, ...live].map((each) => `${each}\n`).join(''));
  }

  const timer = output.isTTY ? setInterval(() => print([]), REDRAW_MS) : undefined;
  return {
    onStep(step) {
      if (step.status === 'RUNNING') return void running.set(step.table, { since: performance.now(), rows: 0 });
      running.delete(step.table);
      const kind = (level: string): string => (step.status === 'SKIPPED' ? '' : `${level.toLowerCase()}: `);
      const problems = problemsOf(step).map(
        ({ level, text }) => `         ${kind(level)}${stripVTControlCharacters(text)}`,
      );
      const notes = step.notes.map((note) => `         note: ${stripVTControlCharacters(note)}`);
      print([line(step.status, step.table, detailsOf(step)), ...problems, ...notes]);
    },
    onProgress(table, rows) {
      const progress = running.get(table);
      if (progress) progress.rows = rows;
    },
    stop() {
      clearInterval(timer);
      running.clear();
      print([]);
    },
    summarize: (steps) => print(['', `${summaryOf(steps)} in ${seconds(performance.now() - started)}`]),
  };
}

function detailsOf({ rows, durationMs, tests }: Step): string[] {
  const passed = tests.filter((test) => test.status === 'PASSED').length;
  return [
    ...(rows === undefined ? [] : [`${counted(rows, 'row')} changed`]),
    ...(tests.length ? [`${passed} of ${counted(tests.length, 'test')} passed`] : []),
    ...(durationMs === undefined ? [] : [seconds(durationMs)]),
  ];
}

function summaryOf(steps: readonly Step[]): string {
  if (!steps.length) return 'Nothing to do';
  const outcomes = (['SUCCEEDED', 'FAILED', 'SKIPPED'] as const).flatMap((status) => {
    const count = steps.filter((step) => step.status === status).length;
    return count ? `${count} ${LABELS[status]}` : [];
  });
  const warnings = steps.flatMap(problemsOf).filter(({ level }) => level === 'WARNING').length;
  return `${counted(steps.length, 'table')}: ${[...outcomes, ...(warnings ? [counted(warnings, 'warning')] : [])].join(', ')}`;
}
