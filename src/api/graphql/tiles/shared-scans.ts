import DataLoader from 'dataloader';
import type { View } from '../../../bind/generation.ts';
import { measuresIn } from '../../../bind/views/measure-parts.ts';
import type { Answer, Engine, QueryContext } from '../../../engine/api.ts';
import { OutOfAnswerMemory } from '../../../engine/limits/allowance.ts';
import { BaseviewError } from '../../../query/errors.ts';
import { type Column, isMeasure, onlyFilters, type Query } from '../../../query/query.ts';
import { aliasesIn } from './client-caches.ts';
import { type Ask, gatherResponse } from './gather.ts';
import type { Tile } from './tile.ts';

type Outcome = Answer[] | Error;

/** Answers the tiles of one request. Those that differ only in measures share a scan, where that changes none of them. */
export function tileLoader(
  engine: Engine,
  context: QueryContext,
  views: ReadonlyMap<string, View>,
): DataLoader<Tile, Answer[]> {
  return new DataLoader(async (tiles) => {
    const { ask, release } = gatherResponse(engine, context);
    const groupings = tiles.map((tile) => groupingOf(tile, views));
    const groups = new Map<unknown, Tile[]>();
    for (const [index, tile] of tiles.entries()) {
      const grouping = groupings[index];
      const hasPeer = grouping !== undefined && groupings.indexOf(grouping) !== groupings.lastIndexOf(grouping);
      const source = hasPeer ? await sourceOf(tile, engine, context) : undefined;
      const key = source === undefined ? tile : grouping + source;
      groups.set(key, [...(groups.get(key) ?? []), tile]);
    }
    const outcomes = new Map<Tile, Outcome | undefined>();
    const run = async (group: Tile[]): Promise<void> => {
      const results = await runTogether(group, ask, context);
      for (const [index, tile] of group.entries()) outcomes.set(tile, results[index]);
    };
    await Promise.all([...groups.values()].map(run));
    // They may only have crowded each other out.
    for (const tile of tiles) if (outcomes.get(tile) instanceof OutOfAnswerMemory) await run([tile]);
    release();
    return tiles.map((tile) => outcomes.get(tile) as Outcome);
  });
}

/** The tile's queries without their measures; undefined if its measures could add groups or are named by alias. */
function groupingOf({ queries }: Tile, views: ReadonlyMap<string, View>): string | undefined {
  const groupings = [];
  for (const query of queries) {
    const measures = query.columns.filter(({ expression }) => isMeasure(expression));
    const byAlias = query.orderBy?.some(({ by }) => by.kind === 'alias') || aliasesIn(query.having).length > 0;
    if (byAlias || !measures.length || !measures.every((column) => isPlain(column, views.get(query.view)))) {
      return undefined;
    }
    groupings.push({ ...query, columns: query.columns.filter((column) => !measures.includes(column)) });
  }
  return JSON.stringify(groupings);
}

/** Of a measure's arguments, only its own filter is sure to leave the groups as they are. */
function isPlain({ expression }: Column, view: View | undefined): boolean {
  if (expression.kind !== 'measure') return false;
  const field = view?.fields.get(expression.name);
  const layers = [expression, ...(field?.kind === 'measure' ? measuresIn(field) : [])];
  return layers.every((layer) => onlyFilters(layer.arguments));
}

/** Where the tile's groups come from: another base adds groups, and a hidden field narrows the profiles. */
async function sourceOf({ queries }: Tile, engine: Engine, { caller }: QueryContext): Promise<string | undefined> {
  const sourceOfQuery = async (query: Query) => {
    const { bases, profiles, rollup } = await engine.explain(query, caller);
    const selected = bases.filter((entry) => query.columns.some(({ alias }) => alias === entry.alias));
    return [[...new Set(selected.flatMap((entry) => entry.bases))].sort(), profiles, rollup];
  };
  // A tile that cannot be planned runs alone, and gives its own error.
  return Promise.all(queries.map(sourceOfQuery)).then(JSON.stringify, () => undefined);
}

async function runTogether(tiles: readonly Tile[], ask: Ask, context: QueryContext): Promise<Outcome[]> {
  const runEach = (): Promise<Outcome[]> =>
    Promise.all(tiles.map(({ queries }) => ask(queries).catch((error: Error) => error)));
  if (tiles.length === 1) return runEach();
  try {
    const answers = await ask(mergedQueries(tiles));
    return tiles.map((_, index) => answers.map((answer) => shareOf(answer, tagOf(index))));
  } catch (error) {
    const concernsAll = context.signal?.aborted || (error instanceof BaseviewError && error.code === 'OVERLOADED');
    // One tile's measure may be at fault, and must not fail the others.
    return concernsAll ? tiles.map(() => error as Error) : runEach();
  }
}

/** Marks the measures of one tile. No caller's alias has a NUL. */
function tagOf(index: number): string {
  return `\0${index}\0`;
}

function mergedQueries(tiles: readonly Tile[]): Query[] {
  return (tiles[0]?.queries ?? []).map((query, part) => {
    const measures = tiles.flatMap((tile, index) =>
      (tile.queries[part]?.columns ?? [])
        .filter(({ expression }) => isMeasure(expression))
        .map((column) => ({ ...column, alias: tagOf(index) + column.alias })),
    );
    return { ...query, columns: [...query.columns.filter(({ expression }) => !isMeasure(expression)), ...measures] };
  });
}

/** The merged answer, in which one tile's measures have their own aliases back. */
function shareOf(answer: Answer, tag: string): Answer {
  const isOwn = ({ alias }: { alias: string }): boolean => alias.startsWith(tag);
  const untag = <Named extends { alias: string }>(named: Named): Named =>
    isOwn(named) ? { ...named, alias: named.alias.slice(tag.length) } : named;
  return {
    ...answer,
    columns: answer.columns.map(untag),
    plan: { ...answer.plan, bases: answer.plan.bases.filter(isOwn).map(untag) },
    rendered: (key, render) => answer.rendered(key, render),
  };
}
