// The column copies as the rest of Baseview sees them. Each query's plan says which copies and columns it would read. If
// they are there, it is given a reader; if not, Postgres answers and the keeper makes them for the next one.
import { LRUCache } from 'lru-cache';
import { hasClockOperand } from '../engine/cache/reuse.ts';
import { type ColumnCopies, type CopyReader, PassedOver } from '../engine/column-copies.ts';
import type { Task } from '../engine/executor.ts';
import { type BoundScan, leavesOfCondition, type Need, needsOf } from '../plan/columns/column-scan.ts';
import { offerColumns } from '../plan/columns/serve.ts';
import type { AvailableRollups } from '../plan/context.ts';
import type { Copy } from './copy.ts';
import { Keeper, type KeeperOptions } from './keeper.ts';
import { whyUnkept } from './layout.ts';
import { isAging } from './making.ts';
import { createReader } from './reader.ts';
import type { Slot } from './slot.ts';

export interface ColumnService extends ColumnCopies {
  statuses(): CopyStatus[];
  /** Until then, and in a command that does not serve, Postgres answers everything. */
  start(): void;
  /** Resolves once the copies that queries have asked for are made, or have failed. */
  settle(): Promise<void>;
  stop(): Promise<void>;
}

export interface CopyStatus {
  readonly base: string;
  readonly views: readonly string[];
  readonly state: 'COPYING' | 'READY' | 'UNAVAILABLE';
  readonly reason: string | undefined;
  readonly rows: number;
  readonly columns: number;
  readonly bytes: number;
  readonly lagMs: number | undefined;
  readonly copyMs: number | undefined;
  readonly queries: number;
}

/** How long a query that gained nothing from its copies goes straight to Postgres. */
const WASTED_MS = 10 * 60_000;

export function createColumnService(options: KeeperOptions): ColumnService {
  const keeper = new Keeper(options);
  const wasted = new LRUCache<string, string>({
    maxSize: 2_000_000,
    sizeCalculation: (_, key) => key.length,
    ttl: WASTED_MS,
  });
  const keyOf = ({ work }: Task): string => JSON.stringify(work.plans.map(({ statement }) => statement));

  function smallBases({ work: { generation, views } }: Task): { small: Map<string, string>; areAll: boolean } {
    const least = generation.model.settings.column_min_rows;
    const bases = [...new Set(views.flatMap((view) => generation.views.get(view)?.bases ?? []))];
    const small = bases.filter((base) => !keeper.sizes.isLarge(base, generation));
    if (keeper.sizes.hasCountsDue) keeper.wake();
    return {
      small: new Map(small.map((base) => [base, `${base} has fewer than ${least} rows (column_min_rows)`])),
      areAll: small.length === bases.length,
    };
  }

  function whyNot(task: Task): string | undefined {
    const { work, tracked } = task;
    const { reads } = tracked;
    if (work.generation.model.settings.column_megabytes === 0) return 'column_megabytes is 0';
    if (!keeper.isRunning) return 'only a server keeps copies, and only once its first build has finished';
    if (reads.variesByRow) return reads.volatile;
    if (hasClockOperand(work)) return 'an operand names the present time';
    if (!reads.relations.some(({ detection }) => detection === 'log' || detection === 'age'))
      return whyUnkept(reads) ?? 'it reads no table';
    const { small, areAll } = smallBases(task);
    return areAll ? [...small.values()][0] : undefined;
  }

  /** Also notes what the scan needs, so that it is copied if it is missing. */
  function copyFor({ shape, columns }: Need, view: string, { tracked }: Task): Copy | PassedOver {
    const slot = keeper.slotFor(shape);
    slot.want(view, columns);
    const { copy } = slot;
    const missing = columns.filter((column) => !copy?.encodingOf(column));
    const isTooOld =
      !!copy && copy.layout.reads.maxAgeMs < Infinity && performance.now() - copy.readAt > tracked.reads.maxAgeMs;
    const fault = slot.faultOf() ?? missing.map((column) => slot.faultOf(column)).find(Boolean);
    if (!fault && (!copy || missing.length > 0 || isTooOld || isAging(copy))) {
      slot.isDue = true;
      keeper.wake();
    }
    if (!copy || missing.length > 0) return new PassedOver(fault ?? `the copy of ${shape.base} is being made`, !fault);
    if (isTooOld) return new PassedOver(`the copy of ${shape.base} is older than max_staleness allows`, true);
    return copy.isBehind ? new PassedOver('the copy is taking in a large change', true) : copy;
  }

  async function isSelective({ work }: Task, scans: readonly BoundScan[]): Promise<boolean> {
    const hasOperands = ({ where }: BoundScan): boolean =>
      leavesOfCondition(where).some(({ kind }) => kind === 'lookup' || kind === 'compare');
    const rows = scans.map(({ shape }) => work.generation.tables.get(shape.base)?.estimatedRows ?? 0);
    const keepsEachRow = scans.every(isGroupedByKey);
    if (!keepsEachRow && !scans.every(hasOperands)) return false;
    return keeper.sizes.isSelective(work.plans, Math.max(...rows), keepsEachRow);
  }

  async function readerFor(task: Task, rollups: AvailableRollups | undefined): Promise<CopyReader | PassedOver> {
    const { work, tracker } = task;
    const columns = offerColumns(smallBases(task).small);
    const plans = work.replan(rollups, columns);
    const scans = plans.flatMap(({ columnScans }) => columnScans);
    if (scans.length === 0)
      return new PassedOver(plans.find((plan) => plan.columnsPassedOver)?.columnsPassedOver ?? 'a rollup is faster');
    const known = wasted.size > 0 ? wasted.get(keyOf(task)) : undefined;
    if (known) return new PassedOver(known);
    if (await isSelective(task, scans)) return new PassedOver('Postgres finds its rows faster, as by an index');
    const expressions = new Set(scans.flatMap(({ lookups }) => lookups.map(({ expression }) => expression)));
    const lookupReads = new Map(
      await Promise.all([...expressions].map(async (each) => [each, (await tracker.track([each])).reads] as const)),
    );

    keeper.follow(work.generation);
    if (!keeper.isFollowing(work.generation)) return new PassedOver('the model has just changed', true);
    const found = scans.flatMap((scan) => needsOf(scan).map((need) => copyFor(need, scan.view, task)));
    const missed = found.find((each) => each instanceof PassedOver);
    if (missed) return missed;
    const copies = new Map((found as Copy[]).map((copy) => [copy.layout.shape.id, copy]));
    return createReader({
      task,
      database: options.database,
      columns,
      copies,
      lookups: keeper.lookups,
      lookupReads,
      sizes: keeper.sizes,
      onBehind(copy) {
        copy.isBehind = true;
        keeper.wake();
      },
      onOutdated(copy, reason) {
        keeper.drop(copy, reason);
        keeper.slotFor(copy.layout.shape).isDue = true;
        keeper.wake();
      },
      onScanned({ layout }) {
        const slot = keeper.slotFor(layout.shape);
        slot.queries++;
        slot.unusedCopies = 0;
      },
      onWasted: (reason) => wasted.set(keyOf(task), reason),
    });
  }

  return {
    whyNot,
    readerFor,
    statuses: () => keeper.slots.map(statusOf),
    start: () => keeper.start(),
    settle: () => keeper.settle(),
    stop: () => keeper.stop(),
  };
}

function isGroupedByKey({ shape, groups }: BoundScan): boolean {
  return shape.key?.held.every((each) => groups.some(({ column }) => column.expression === each)) ?? false;
}

function statusOf({ shape, views, copy, isDue, isCopying, lastFault, copyMs, queries }: Slot): CopyStatus {
  const state = copy ? 'READY' : isDue || isCopying ? 'COPYING' : 'UNAVAILABLE';
  const isAged = copy && copy.layout.reads.maxAgeMs < Infinity;
  return {
    base: shape.base,
    views: [...views].sort(),
    state,
    reason:
      state === 'UNAVAILABLE' ? (lastFault ?? 'it was dropped, and is made again when a query needs it') : undefined,
    rows: copy?.rows ?? 0,
    columns: copy?.layout.columns.length ?? 0,
    bytes: copy?.bytes ?? 0,
    lagMs: copy && performance.now() - (isAged ? copy.readAt : copy.currentAt),
    copyMs,
    queries,
  };
}
