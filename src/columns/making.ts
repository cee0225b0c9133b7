// Makes the copy of one slot, within the memory that the other copies leave or can be made to give up.
import type { Generation } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { type CopyColumn, columnKey } from '../plan/columns/copy-shape.ts';
import { foreseenColumns } from '../plan/columns/foresee.ts';
import { Copy } from './copy.ts';
import { failingColumns, failsOnData, fill } from './fill.ts';
import { CannotCopy, type Layout, layOut } from './layout.ts';
import type { Slot } from './slot.ts';
import { isOutOfMemory, type Store } from './store.ts';

export interface Workshop {
  readonly database: Database;
  readonly generation: Generation;
  readonly slots: readonly Slot[];
  readonly signal: AbortSignal;
  store(): Promise<Store>;
}

/** The shares of `column_megabytes`. What the copies leave is for DuckDB to group rows in. */
const SHARES = { copies: 0.6, oneDictionary: 0.125, uncompressed: 0.08 };
/** About what a value takes in DuckDB until it is compressed. */
const VALUE_BYTES = 12;

class NoRoom extends CannotCopy {
  constructor(slot: Slot, { slots }: Workshop) {
    const hasRivals = slots.some((other) => other !== slot && other.copy);
    super(`column_megabytes is too small for it${hasRivals ? ' and the copies that are used more' : ''}`);
  }
}

export function budgetOf({ model }: Generation): number {
  return model.settings.column_megabytes * 2 ** 20;
}

/** Drops the least used copies until the rest, and this many more bytes, fit. Those that `isKept` names stay. */
export async function makeRoom(
  { slots, generation }: Pick<Workshop, 'slots' | 'generation'>,
  bytes: number,
  isKept: (slot: Slot) => boolean = () => false,
): Promise<boolean> {
  const total = (some: readonly Slot[]): number => some.reduce((sum, { copy }) => sum + (copy?.bytes ?? 0), bytes);
  const room = budgetOf(generation) * SHARES.copies;
  if (total(slots.filter(isKept)) > room) return false;
  for (const slot of slots.filter((each) => each.copy && !isKept(each)).sort((a, b) => a.uses.count - b.uses.count)) {
    if (total(slots) <= room) break;
    await slot.replace(undefined);
  }
  return true;
}

/** Says whether it has read any rows. It has not if the slot's copy already holds all that can be copied. */
export async function makeCopy(slot: Slot, workshop: Workshop): Promise<boolean> {
  const { database, generation, signal } = workshop;
  const startedAt = performance.now();
  const isAllowed = (column: CopyColumn): boolean => !slot.faultOf(column);
  const views = slot.foresees ? [...slot.views] : [];
  const layout = await layOut(
    {
      shape: slot.shape,
      wanted: [...slot.wanted.values()].filter(isAllowed),
      foreseen: views
        .flatMap((view) => foreseenColumns(generation, view, slot.shape))
        .filter((column) => isAllowed(column) && slot.encodings.get(columnKey(column)) !== 'text'),
      encodings: slot.encodings,
      refuse: (column, reason) => slot.refuse(column, reason),
    },
    generation,
    database,
  );
  const lacks = (column: CopyColumn): boolean =>
    !slot.copy?.encodingOf(column) && layout.columns.some(({ keys }) => keys.includes(columnKey(column)));
  if (slot.copy && !isAging(slot.copy) && ![...slot.wanted.values()].some(lacks)) return false;

  try {
    await slot.replace(await filledCopy(slot, layout, workshop));
    return true;
  } catch (error) {
    const isFull = error instanceof NoRoom || isOutOfMemory(error);
    if (isFull && slot.foresees) slot.foresees = false;
    else if (isFull) throw new NoRoom(slot, workshop);
    else if (!failsOnData(error)) throw error;
    else {
      const failing = await failingColumns(layout, { database, settings: generation.model.settings, signal });
      if (failing.every((column) => !isAllowed(column))) throw new CannotCopy('a join or a key fails on some rows');
      // The wait must outlast the next attempt, which goes without these columns.
      const costMs = performance.now() - startedAt;
      for (const column of failing)
        slot.refuse(column, `a formula fails on some rows (SQLSTATE ${error.code})`, costMs);
    }
    return makeCopy(slot, workshop);
  }
}

/** It is made again before `max_staleness` runs out, and once its dictionaries may hold more old values than new. */
export function isAging({ readAt, layout, churn, rows }: Copy): boolean {
  return performance.now() - readAt > layout.reads.maxAgeMs / 2 || churn.total > 4 * Math.max(rows, 100_000);
}

async function filledCopy(slot: Slot, layout: Layout, workshop: Workshop): Promise<Copy> {
  const { database, generation, signal } = workshop;
  const budget = budgetOf(generation);
  const startedAt = performance.now();
  const copy = await Copy.create(await workshop.store(), layout, {
    dictionaryBytes: budget * SHARES.oneDictionary,
    onUnfit({ column, keys }, { message, instead }) {
      for (const key of keys) {
        const wanted = slot.wanted.get(key) ?? column;
        if (instead && !wanted.storedAs) slot.encodings.set(columnKey(wanted), instead);
        else slot.refuse(wanted, message, slot.copyMs ?? performance.now() - startedAt);
      }
    },
  });
  async function compress(): Promise<void> {
    await copy.compress();
    const isUsedMore = (other: Slot): boolean => other !== slot && other.uses.count >= slot.uses.count;
    if (!(await makeRoom(workshop, copy.bytes, isUsedMore))) throw new NoRoom(slot, workshop);
  }
  const rowsAtOnce = (budget * SHARES.uncompressed) / (layout.columns.length * VALUE_BYTES);
  try {
    await fill(copy, { database, settings: generation.model.settings, signal }, async () => {
      if (copy.churn.recent >= rowsAtOnce) await compress();
    });
    await compress();
    return copy;
  } catch (error) {
    await copy.release();
    throw error;
  }
}
