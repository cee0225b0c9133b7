import { type Access, accessFor, accessWithoutClaims } from '../../access/access.ts';
import { ADMIN } from '../../access/caller.ts';
import type { Generation, Profile, ViewField } from '../../bind/generation.ts';
import { callsOf } from '../../bind/views/measure-parts.ts';
import { isTimeKind } from '../../query/data-type.ts';
import { BaseviewError } from '../../query/errors.ts';

import { ignoresRepeats } from '../aggregates.ts';
import { Context } from '../context.ts';
import type { Scan } from '../logical/scan.ts';
import { stepsOfDimension, stepsOnPath } from '../logical/steps.ts';
import { needsOf } from './column-scan.ts';
import type { CopyColumn, CopyShape } from './copy-shape.ts';
import { offerColumns } from './serve.ts';

/** Of a wider view, only this many fields are copied before a query asks for them, and the rules of this many profiles. */
const MOST = { fields: 60, profiles: 20 };

/** The columns that the view's other fields and callers would need of a copy, so that the next question finds them there.
 * The view's `time` comes first. */
export function foreseenColumns(generation: Generation, view: string, shape: CopyShape): CopyColumn[] {
  const profiles = [...generation.profiles.values()].filter(({ always, views }) => !always && views.includes(view));
  const ofProfile = (profile: Profile): CopyColumn[] =>
    columnsFor(accessWithoutClaims(generation, profile), view, shape, profile.masks.size > 0 ? MOST.fields : 1);
  const own = columnsFor(accessFor(generation, ADMIN), view, shape, MOST.fields);
  return [...own, ...profiles.slice(0, MOST.profiles).flatMap(ofProfile)];
}

function columnsFor(access: Access, view: string, shape: CopyShape, mostFields: number): CopyColumn[] {
  const columns = offerColumns(new Map());
  const found: CopyColumn[][] = [];
  const { fields, time } = access.views.get(view) ?? {};
  for (const field of [...(fields?.values() ?? [])].sort((a, b) => Number(b.name === time) - Number(a.name === time))) {
    if (found.length === mostFields) break;
    try {
      const context = new Context({ view, columns: [] }, access);
      for (const scan of scansOf(field, shape.base, context)) columns.streamFor(scan, context);
      const fitting = context.columnScans.flatMap(needsOf).filter((need) => need.shape.id === shape.id);
      if (fitting.length > 0) found.push(fitting.flatMap((need) => need.columns));
    } catch (error) {
      // A field that cannot be asked for alone, such as one that needs a parameter, waits until it is.
      if (!(error instanceof BaseviewError)) throw error;
    }
  }
  return found.flat();
}

function scansOf(field: ViewField, base: string, context: Context): Scan[] {
  const scan: Scan = { base, dimensions: [], filters: [], steps: [], once: undefined, aggregates: [] };
  const { name, type } = field;
  if (field.kind === 'dimension') {
    const dimension = isTimeKind(type.kind)
      ? ({ kind: 'grain', name, grain: 'DAY' } as const)
      : ({ kind: 'field', name } as const);
    const isPlain = field.byBase.has(base) && stepsOfDimension(base, dimension, context).length === 0;
    const sort = { id: name, aggregation: { kind: 'sort', field: name }, where: [], type: undefined } as const;
    const aggregates = field.byBase.get(base)?.sortBy ? [sort] : [];
    return isPlain && type.kind !== 'json' ? [{ ...scan, dimensions: [dimension], aggregates }] : [];
  }
  return callsOf(field).flatMap(({ call, homePaths }) => {
    const homePath = homePaths.get(base);
    if (!homePath || stepsOnPath(base, homePath, context).length > 0) return [];
    const aggregate = {
      id: call.id,
      aggregation: { kind: 'call', call, homePath },
      where: [],
      type: call.type,
    } as const;
    return {
      ...scan,
      once: homePath.length > 0 && !ignoresRepeats(call) ? homePath : undefined,
      aggregates: [aggregate],
    };
  });
}
