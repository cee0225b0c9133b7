import type { Generation, ViewField } from '../../bind/generation.ts';
import { callsOf } from '../../bind/views/measure-parts.ts';
import { isTimeKind } from '../../query/data-type.ts';
import { BaseviewError } from '../../query/errors.ts';

import { ignoresRepeats } from '../aggregates.ts';
import type { Context } from '../context.ts';
import type { Scan } from '../logical/scan.ts';
import { stepsOfDimension, stepsOnPath } from '../logical/steps.ts';
import { columnsOfScan } from './column-scan.ts';
import { adminContext } from './copied-rows.ts';
import type { CopyColumn, CopyShape } from './copy-shape.ts';
import { offerColumns } from './serve.ts';

/** Of a wider view, only this many fields are copied before a query asks for them. */
const MOST_FIELDS = 60;

/** The columns that the view's other fields would need of a copy, so that the next question finds them there. */
export function foreseenColumns(generation: Generation, view: string, shape: CopyShape): CopyColumn[] {
  const columns = offerColumns(new Map());
  const fields = [...(generation.views.get(view)?.fields.values() ?? [])];
  const found: CopyColumn[][] = [];
  for (const field of fields) {
    if (found.length === MOST_FIELDS) break;
    try {
      const context = adminContext({ generation, view: { name: view } });
      for (const scan of scansOf(field, shape.base, context)) columns.streamFor(scan, context);
      const fitting = context.columnScans.filter((scan) => scan.shape.id === shape.id);
      if (fitting.length > 0) found.push(fitting.flatMap(columnsOfScan));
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
    return isPlain && type.kind !== 'json' ? [{ ...scan, dimensions: [dimension] }] : [];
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
