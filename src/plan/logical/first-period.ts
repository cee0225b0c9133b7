// `atStartOf: YEAR` is a window that puts the year's first period in place of each period.
import { badQuery } from '../../query/errors.ts';
import { isStartOf, nestsIn, startOf } from '../../query/periods.ts';
import type { Grain, MeasureArguments } from '../../query/query.ts';
import type { Context } from '../context.ts';
import type { Axis } from './axis.ts';
import type { Modifiers } from './measures.ts';
import type { Moves } from './time-shifts.ts';

export interface FirstPeriod {
  readonly of: Grain;
  /** A month ago, the year's first period was still January, while a month before that first period is December. */
  readonly isAfterAgo: boolean;
}

/** `outer` holds the arguments that are given to a field, and `layer` those that it fixes. The outer ones move it first. */
export function firstPeriodUnder(outer: Modifiers, layer: MeasureArguments, name: string): FirstPeriod | undefined {
  const own = layer.atStartOf;
  if (outer.atStartOf && own) throw badQuery(`${name} is given atStartOf twice, counting what its field fixes.`);
  const first = own ? { of: own, isAfterAgo: outer.ago !== undefined && outer.ago.unit !== own } : outer.atStartOf;
  if (!first?.isAfterAgo || !layer.ago) return first;
  throw badQuery(`${name} already looks back from the start of a ${first.of}, so ago must count in ${first.of}s.`);
}

export function checkFirstPeriod({ of }: FirstPeriod, axis: Axis, purpose: string, { calendar }: Context): void {
  const { grain, field, hasRuns } = axis;
  if (!grain || hasRuns) throw badQuery(`${purpose} needs periods to take the first of. Select ${field} with a grain.`);
  if (!nestsIn(grain, of, calendar)) {
    throw badQuery(
      `${purpose}: one ${of} is not made of whole ${grain}s, so it has no first one. Select another grain.`,
    );
  }
}

/** The window over a range that also holds the first periods, whole. It tells which rows must be read. */
export function withFirstPeriods<Window extends Moves>(window: Window, { calendar }: Context): Window {
  const { axis, atStartOf } = window;
  const { start, end } = axis.range;
  if (!atStartOf || !axis.grain) return window;
  const range = {
    start: start && !atStartOf.isAfterAgo ? { wall: startOf(start.wall, atStartOf.of, calendar) } : undefined,
    end: end && isStartOf(end.wall, axis.grain, calendar) ? end : undefined,
  };
  return { ...window, axis: { ...axis, range } };
}
