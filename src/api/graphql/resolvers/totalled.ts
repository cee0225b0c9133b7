import type { Access } from '../../../access/access.ts';
import { fixedArgumentsOf } from '../../../bind/views/measure-parts.ts';
import { planQuery } from '../../../plan/planner.ts';
import { BaseviewError } from '../../../query/errors.ts';
import { argumentsGiven, type Column, isMeasure, type Query } from '../../../query/query.ts';
import { totalQuery } from '../tiles/query-tile.ts';

/**
 * The aliases of the query's measures that have a value when it is grouped by only some of its dimensions. All of time
 * has no "year earlier", two currencies have no sum, and a total has nothing to be ranked among.
 */
export function totalledMeasures(query: Query, by: readonly string[], access: Access): string[] {
  const isRank = ({ expression }: Column): boolean => {
    const field = expression.kind === 'measure' && access.views.get(query.view)?.fields.get(expression.name);
    const fixed = field && field.kind === 'measure' ? fixedArgumentsOf(field) : [];
    return [argumentsGiven(expression), ...fixed].some(({ as }) => as === 'RANK');
  };
  const canTotal = (measures: readonly string[]): boolean => {
    const total = totalQuery(query, { by, measures });
    try {
      planQuery(total, access);
      return true;
    } catch (error) {
      if (error instanceof BaseviewError && error.code === 'BAD_QUERY') return false;
      throw error;
    }
  };
  const all = query.columns.flatMap((column) => (isMeasure(column.expression) && !isRank(column) ? column.alias : []));
  return all.length === 0 || canTotal(all) ? all : all.filter((alias) => canTotal([alias]));
}
