import { setTimeout as sleep } from 'node:timers/promises';

/** Does some work while `write` is called at a steady rate. A write that is late is made up for. */
export async function whileWriting<Result>(
  write: () => PromiseLike<unknown>,
  perSecond: number,
  work: () => Promise<Result>,
): Promise<Result> {
  let done = false;
  const writing = (async () => {
    for (let due = performance.now(); !done; due += 1000 / perSecond) {
      await sleep(Math.max(0, due - performance.now()));
      await write();
    }
  })();
  const result = await work().finally(() => (done = true));
  await writing;
  return result;
}
