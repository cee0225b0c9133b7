// Joins to the nearest row in time, found by comparing each row with every other.
import { wallOf } from './calendar.ts';

const HOUR = 3_600_000;

/** The model's parameters, with their defaults. */
export const PARAMETERS = {
  least: { type: 'integer', default: '2' },
  gap: { type: 'interval', default: '48 hours' },
};

export function randomSequence(random) {
  return {
    ...(random.chance(75) && { by: 'kind' }),
    [random.pick(['after', 'before'])]: 'at',
    time: 'at',
    ...(random.chance(60) && { within: random.pick(['1 hour', '24 hours', '2400 hours', 'parameters.gap']) }),
  };
}

/** `child` and `parent` are tables, and `candidates` the parent's rows that the caller may see. */
export function nearestRow(world, { by, after, within }, [child, parent], row, candidates, parameters) {
  const hasInstants = [child, parent].some(({ timeType }) => timeType === 'timestamptz');
  const offsetAt = (instant) => wallOf(instant, world.zone) - instant;
  const timeOf = ({ timeType }, { at }) =>
    hasInstants && timeType !== 'timestamptz' ? at - offsetAt(at - offsetAt(at)) : at;
  const reach = HOUR * Number.parseInt(within === 'parameters.gap' ? parameters.gap : (within ?? '999999'), 10);
  const sign = after ? 1 : -1;
  const distance = (other) => sign * (timeOf(parent, other) - timeOf(child, row));
  return candidates
    .filter((other) => other !== row && row.at !== null && other.at !== null)
    .filter((other) => !by || (row.kind !== null && row.kind === other.kind))
    .filter((other) => distance(other) >= 0 && distance(other) <= reach)
    .sort((a, b) => distance(a) - distance(b) || sign * (a.id - b.id))[0];
}
