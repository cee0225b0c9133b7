import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A peer is no dependency of this project: it is installed once, in the system's temporary folder. Gives that folder. */
export function installPeer(name: string, version: string, packages: readonly string[]): string {
  const home = join(tmpdir(), `baseview-bench-${name}-${version}`);
  if (existsSync(join(home, 'node_modules/.package-lock.json'))) return home;
  mkdirSync(home, { recursive: true });
  const exact = packages.map((each) => `${each}@${version}`);
  execFileSync('npm', ['install', '--prefix', home, '--ignore-scripts', '--no-audit', '--loglevel=error', ...exact]);
  return home;
}

/** A row's values in order, with dates as days and numbers to twelve digits, whoever wrote them. */
function cellsOf(value: unknown): string[] {
  if (typeof value === 'object' && value !== null) return Object.values(value).flatMap(cellsOf);
  const text = String(value);
  if (/^\d{4}-\d\d-\d\d/.test(text)) return [text.slice(0, 10)];
  return [Number.isNaN(Number(text)) ? text : Number(text).toPrecision(12)];
}

export function assertSameRows(work: string, ours: readonly unknown[], theirs: readonly unknown[]): void {
  const [a = [], b = []] = [ours, theirs].map((rows) => rows.map((row) => cellsOf(row).join()).sort());
  const at = a.findIndex((row, index) => row !== b[index]);
  if (a.length > 0 && a.length === b.length && at < 0) return;
  throw new Error(`${work}: Baseview gave ${a.length} rows and its peer ${b.length}; compare ${a[at]} with ${b[at]}.`);
}
