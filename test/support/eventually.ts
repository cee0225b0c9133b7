import { setTimeout as sleep } from 'node:timers/promises';

/** Retries a check until it stops throwing. */
export async function eventually<Result>(check: () => Result | Promise<Result>, seconds = 20): Promise<Result> {
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
