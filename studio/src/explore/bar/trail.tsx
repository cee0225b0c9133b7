import { ChevronRight } from 'lucide-react';
import { Fragment, type ReactNode } from 'react';
import { formatTime } from '../../results/format.ts';
import { labelOf } from '../query/columns.ts';
import type { Exploring, Step } from '../query/exploration.ts';
import { drillUp } from '../query/hierarchy.ts';

/** The values that have been drilled into. Each but the last leads back up to itself. */
export function Trail(exploring: Exploring): ReactNode {
  const { exploration, calendar, change } = exploring;
  const nameOf = ({ from, value }: Step): string => {
    const shown = value === null ? 'No value' : from.grain ? formatTime(value, from.grain, calendar) : value;
    return `${labelOf(from, exploring)}: ${shown}`;
  };
  const names = ['All', ...(exploration.trail ?? []).map(nameOf)];
  return (
    <nav className="chips trail" aria-label="Drilled into">
      {[...names.slice(0, -1).entries()].map(([kept, name]) => (
        <Fragment key={kept}>
          <button type="button" onClick={() => change(drillUp(kept, exploring))}>
            {name}
          </button>
          <ChevronRight aria-hidden />
        </Fragment>
      ))}
      <strong>{names.at(-1)}</strong>
    </nav>
  );
}
