import type { Generation } from '../bind/generation.ts';
import { prepared } from '../db/send.ts';
import type { Schemas } from '../db/settings.ts';
import type { ReadsFinder } from '../freshness/reads.ts';
import { dirtyPeriods, partState, structureHolds, type WatchedParts, watchParts } from '../freshness/rollup-state.ts';
import type { AvailableColumns, AvailableRollups } from '../plan/context.ts';
import { rollupsOf } from '../plan/rollup/definition.ts';
import { offerRollups, type RollupOffer } from '../plan/rollup/serve.ts';
import { CatalogChanged } from './errors.ts';
import type { ReadTransaction } from './transaction.ts';
import type { PlannedWork, WorkPlan } from './work.ts';

/** The rollups of some views. */
export interface RollupCandidates extends WatchedParts {
  /** As if every part were up to date, to see whether any could serve before asking the database. */
  readonly atBest: AvailableRollups;
  readonly schema: string;
}

export interface Choice {
  readonly plans: readonly WorkPlan[];
  /** How old the answer is, where a rollup over tables with `max_staleness` gives it. */
  readonly ageMs: number;
  /** A rollup is about to be built, so a raw answer should not be kept for long in its place. */
  readonly provisional: boolean;
}

/** With more than this many, the raw tables answer about as fast alone. */
const MOST_DIRTY_PERIODS = 100;

export async function loadRollupCandidates(
  generation: Generation,
  views: readonly string[],
  finder: ReadsFinder,
  schemas: Schemas,
): Promise<RollupCandidates | undefined> {
  const all = rollupsOf(generation).flatMap(({ view, parts }) => (views.includes(view) ? parts : []));
  if (all.length === 0) return undefined;
  const watched = await watchParts(all, finder, schemas);
  const offers = watched.parts.map(
    ({ part, fault }): RollupOffer => (fault ? { part, unusable: fault } : { part, dirty: [] }),
  );
  return { ...watched, atBest: offerRollups(offers, schemas.state), schema: schemas.state };
}

/**
 * Plans with the rollups as the transaction's snapshot finds them, smallest first. Dirty periods are looked up only
 * for the parts that a plan reads.
 */
export async function chooseRollups(
  rollups: RollupCandidates,
  work: PlannedWork,
  transaction: ReadTransaction,
  columns?: AvailableColumns,
): Promise<Choice> {
  const [rows = []] = await transaction.send([prepared(rollups.statesStatement)]);
  if (!structureHolds(rows, rollups.reads)) throw new CatalogChanged();
  const candidates = rollups.parts
    .map((watched) => {
      const { part, reads } = watched;
      const state = partState(watched, rows);
      const offer: RollupOffer = state.outdated ? { part, unusable: state.outdated } : { part, dirty: [] };
      return { ...state, part, offer, mayBeStale: reads.maxAgeMs < Infinity };
    })
    .sort((a, b) => a.rowCount - b.rowCount);

  for (;;) {
    const plans = work.replan(
      offerRollups(
        candidates.map(({ offer }) => offer),
        rollups.schema,
      ),
      columns,
    );
    const used = candidates.filter(({ part }) => plans.some((plan) => plan.rollupTables?.includes(part.storage)));
    const unresolved = used.filter(({ pending }) => pending.length > 0);
    if (unresolved.length === 0) {
      const ageMs = Math.max(0, ...used.map((each) => (each.mayBeStale ? each.ageMs : 0)));
      return { plans, ageMs, provisional: used.length === 0 && candidates.some(({ unbuilt }) => unbuilt) };
    }
    const results = await transaction.send(unresolved.flatMap(({ pending }) => pending.map((text) => prepared(text))));
    for (const candidate of unresolved) {
      const { part, pending } = candidate;
      const dirty = dirtyPeriods(results.splice(0, pending.length), MOST_DIRTY_PERIODS);
      candidate.offer = dirty ? { part, dirty } : { part, unusable: 'too much has changed since it was refreshed' };
      candidate.pending = [];
    }
  }
}
