import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** One unit of work. It is told its number, and must throw if it fails. */
export type Step = (number: number) => PromiseLike<unknown>;

/** In milliseconds, as are all times here. */
export async function timed(work: () => PromiseLike<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

function percentile(times: readonly number[], fraction: number): number {
  return times.toSorted((a, b) => a - b)[Math.floor(fraction * times.length)] ?? Number.NaN;
}

/** The pause before each step is not timed. */
export async function median(step: Step, { runs = 9, warmUps = 1, pauseMs = 0 } = {}): Promise<number> {
  const times: number[] = [];
  for (let number = 0; number < warmUps + runs; number++) {
    if (pauseMs > 0) await sleep(pauseMs);
    times.push(await timed(() => step(number)));
  }
  return percentile(times.slice(warmUps), 0.5);
}

/** Keeps several steps in flight for a while. */
export async function load(step: Step, { connections = 16, seconds = 3, warmUpSeconds = 1 } = {}) {
  let number = 0;
  async function sustain(duration: number) {
    const times: number[] = [];
    const end = performance.now() + duration * 1000;
    const caller = async (): Promise<void> => {
      while (performance.now() < end) times.push(await timed(() => step(number++)));
    };
    const elapsed = await timed(() => Promise.all(Array.from({ length: connections }, caller)));
    return { perSecond: (1000 * times.length) / elapsed, p50: percentile(times, 0.5), p99: percentile(times, 0.99) };
  }
  await sustain(warmUpSeconds);
  return sustain(seconds);
}

/** The most memory that a running process has held. Only Linux reports it. */
export function peakMegabytes(pid: number): number {
  return statusMegabytes(pid, 'VmHWM');
}

/** The memory that a running process holds now. Only Linux reports it. */
export function residentMegabytes(pid: number): number {
  return statusMegabytes(pid, 'VmRSS');
}

function statusMegabytes(pid: number, entry: string): number {
  if (process.platform !== 'linux') return Number.NaN;
  return Number(new RegExp(`${entry}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

export function geometricMean(ratios: readonly number[]): number {
  return Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
}
