import { ChevronRight } from 'lucide-react';
import { Fragment, type ReactNode } from 'react';
import { labelOfField } from '../../api/catalog.ts';
import { formatCount, formatTime } from '../../results/format.ts';
import { labelOf } from '../query/columns.ts';
import type { Exploring, Step } from '../query/exploration.ts';
import { drillUp } from '../query/hierarchy.ts';

/** The values that have been drilled into. Each but the last leads back up to itself. */
export function Trail(exploring: Exploring): ReactNode {
  const { view, exploration, calendar, change } = exploring;
  const nameOf = ({ from, value, kept = [] }: Step): string => {
    const shown = value === null ? 'No value' : from.grain ? formatTime(value, from.grain, calendar) : value;
    const held = kept.map(
      ({ segment, values }) => `${labelOfField(view, segment.field)}: the ${formatCount(values.length)} kept above`,
    );
    return [`${labelOf(from, exploring)}: ${shown}`, ...held].join(' · ');
  };
  const names = ['All', ...(exploration.trail ?? []).map(nameOf)];
  return (
    <nav className="chips trail" aria-label="Drilled into">
      {[...names.slice(0, -1).entries()].map(([depth, name]) => (
        <Fragment key={depth}>
          <button type="button" onClick={() => change(drillUp(depth, exploring))}>
            {name}
          </button>
          <ChevronRight aria-hidden />
        </Fragment>
      ))}
      <strong>{names.at(-1)}</strong>
    </nav>
  );
}
