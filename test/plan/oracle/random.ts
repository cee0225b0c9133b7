import fc from 'fast-check';

/** Draws values from fast-check's seeded generator. */
export function randomFrom(gen) {
  const int = (min, max) => min + (gen(() => fc.noBias(fc.nat(1_000_000))) % (max - min + 1));
  const pick = (items) => items[int(0, items.length - 1)];
  const chance = (percent) => int(0, 99) < percent;
  const times = (min, max, make) => Array.from({ length: int(min, max) }, (_, index) => make(index));
  const some = (items, min, max) => [...new Set(times(min, max, () => pick(items)))];
  return { int, pick, chance, times, some };
}

/** Runs a check on seeded random input. `ORACLE_RUNS` and `ORACLE_SEED` search further. */
export function forAllRandom(runs, check) {
  const property = fc.asyncProperty(fc.gen(), (gen) => check(randomFrom(gen)));
  const options = { seed: Number(process.env.ORACLE_SEED ?? 27), numRuns: Number(process.env.ORACLE_RUNS ?? runs) };
  // The drawn numbers say nothing to a reader; the check's own error shows the model and the query.
  return fc.check(property, { ...options, endOnFailure: true }).then(({ failed, errorInstance }) => {
    if (failed) throw errorInstance;
  });
}
