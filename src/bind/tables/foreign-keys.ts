import type { RowExpression } from '../generation.ts';
import type { Outline } from '../outlines.ts';
import { physicalOf } from '../routes.ts';

/** Whether the join matches exactly the columns of a foreign key, and finds the parent's rows as they are stored. */
export function followsForeignKey(
  child: Outline,
  by: readonly RowExpression[],
  parent: Outline,
  to: readonly string[],
): boolean {
  const { foreignKeys: own = [], versions: ownVersions } = physicalOf(child);
  const { foreignKeys: theirs = [], versions } = physicalOf(parent);
  // The history that Baseview keeps of a table is another relation, which has none of its constraints.
  if (versions || ownVersions?.kept || by.length !== to.length) return false;
  const columns = by.map((each) => storedColumn(each, child));
  return own.some((start) => {
    const end = theirs.find(({ id, isParent }) => isParent && id === start.id);
    const isMatched = (column: string, place: number): boolean => to[columns.indexOf(column)] === end?.columns[place];
    return end && !start.isParent && start.columns.length === to.length && start.columns.every(isMatched);
  });
}

function storedColumn([only, other]: RowExpression, { dimensions }: Outline): string | undefined {
  if (other || typeof only !== 'object' || only.kind !== 'field' || only.path.length > 0) return undefined;
  return dimensions.get(only.name)?.config.sql === undefined ? only.name : undefined;
}
