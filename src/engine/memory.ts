import type { Generation } from '../bind/generation.ts';
import { createTracker, type Tracked, type Tracker } from '../changes/tracker.ts';
import type { Versions } from '../changes/versions.ts';
import type { Database } from '../db/database.ts';
import type { Flight } from './flight.ts';
import { createKeyMemory, type KeyMemory } from './key-checks.ts';
import { createResultCache, type Entry, type ResultCache } from './result-cache.ts';

export interface RunningQuery {
  readonly flight: Flight<Entry>;
  readonly startedAt: number;
  /** Its snapshot will hold at least these versions. */
  readonly seen: Versions | undefined;
}

/** All that the engine remembers about one generation of the model. It is dropped with that generation. */
export interface Memory {
  readonly generation: Generation;
  readonly cache: ResultCache;
  readonly keys: KeyMemory;
  readonly running: Map<string, RunningQuery>;
  /** Statements that last ran so fast that a probe would cost about as much. */
  readonly quick: WeakSet<Tracked>;
  tracker(): Tracker;
}

export function createMemory(database: Database, generation: Generation): Memory {
  let tracker = createTracker(database, generation);
  return {
    generation,
    cache: createResultCache(generation.model.settings.cache_megabytes),
    keys: createKeyMemory(),
    running: new Map(),
    quick: new WeakSet(),
    tracker() {
      if (tracker.outdated) tracker = createTracker(database, generation);
      return tracker;
    },
  };
}
