// Caps on memory. Linux keeps each process's highest resident size, which counts buffers and WebAssembly as well as the heap.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, expect } from '@jest/globals';

export const HEAP_CAP = '--max-old-space-size=1024';
/** The embedded database has 2 GB of WebAssembly memory, and Node around it. */
const CAP_MEGABYTES = { server: 1536, command: 1536, 'embedded database': 2560 };
type Kind = keyof typeof CAP_MEGABYTES;

const highest = new Map<Kind, { megabytes: number; test?: string }>();

/** Takes the text of /proc/PID/status. */
export function expectWithinCap(kind: Kind, status: string): void {
  const megabytes = Math.round(Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024);
  const test = expect.getState().currentTestName;
  if (megabytes > (highest.get(kind)?.megabytes ?? 0)) highest.set(kind, { megabytes, test });
  if (!(megabytes <= CAP_MEGABYTES[kind])) {
    throw new Error(`The ${kind} reached ${megabytes} MB, and its cap is ${CAP_MEGABYTES[kind]} MB.`);
  }
}

afterAll(() => {
  for (const [kind, { megabytes, test }] of highest) {
    process.stderr.write(`Highest peak of the ${kind}: ${megabytes} MB of ${CAP_MEGABYTES[kind]}, in "${test}"\n`);
  }
});

/** Fails each case during which one of these processes passes its cap. */
export function capEachCase(kind: Kind, pids: () => readonly number[]): void {
  beforeEach(() => {
    for (const pid of pids()) writeFileSync(`/proc/${pid}/clear_refs`, '5');
  });
  afterEach(() => {
    for (const pid of pids()) expectWithinCap(kind, readFileSync(`/proc/${pid}/status`, 'utf8'));
  });
}

/** The process that runs a working folder's embedded database, if there is one. Its last argument is the data's folder. */
export function embeddedPids(workingFolder: string): number[] {
  const pids = readdirSync('/proc').map(Number).filter(Boolean);
  return pids.filter((pid) => commandLine(pid).endsWith(`host.js\0${join(workingFolder, '.baseview')}\0`));
}

function commandLine(pid: number): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    // It has ended since the listing.
    return '';
  }
}
