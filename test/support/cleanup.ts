const steps: (() => unknown)[] = [];

/** Runs a step when the test file ends; the latest runs first. */
export function afterFile(step: () => unknown): void {
  steps.push(step);
}

export async function cleanUp(): Promise<void> {
  const failures: unknown[] = [];
  for (const step of steps.splice(0).reverse()) {
    await Promise.resolve()
      .then(step)
      .catch((error) => failures.push(error));
  }
  if (failures.length > 0) throw failures[0];
}
