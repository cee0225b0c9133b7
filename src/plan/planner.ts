import type { Access } from '../access/access.ts';
import { isMeasure, type Query } from '../query/query.ts';
import { Context, type PlanOptions } from './context.ts';
import { columnType, decideGroups, groupRows } from './groups.ts';
import { withShortlists } from './logical/shortlist.ts';
import { finish } from './operators/finish.ts';
import type { Plan } from './plan.ts';
import { decideRecords, recordRows } from './records.ts';
import { withPassedKeys } from './rows/passed-keys.ts';

/** Turns a query into SQL that gives the caller exactly its answer, or fails with the reason why it has none. */
export function planQuery(query: Query, access: Access, options?: PlanOptions): Plan {
  return planIn(query, new Context(query, access, options));
}

export function planIn(query: Query, context: Context): Plan {
  const groups = query.records ? undefined : withShortlists(decideGroups(query, context));
  const rows = groups ? groupRows(groups, context) : recordRows(query, decideRecords(query, context), context);
  const rollups = new Set(context.rollupsUsed.values());
  return {
    statement: withPassedKeys(finish(rows, query, context), context),
    keyChecks: [...context.keyChecks.values()].filter((check) => check !== undefined),
    columns: query.columns.map(({ alias, expression }) => ({ alias, type: columnType(expression, groups, context) })),
    tables: [...context.tablesRead],
    bases: query.columns.flatMap(({ alias, expression }) =>
      groups && isMeasure(expression) ? [{ alias, bases: groups.measure(expression).bases }] : [],
    ),
    fields: context.fields,
    profiles: [...context.grant.anyOf, ...context.grant.allOf].map(({ name }) => name),
    timeZone: context.calendar.zone,
    rollup: [...rollups].join(', ') || null,
    rollupTables: [...context.rollupsUsed.keys()],
    rollupsPassedOver: [...context.rollupsPassedOver]
      .filter(([name]) => !rollups.has(name))
      .map(([name, reason]) => ({ name, reason })),
    columnScans: context.columnScans,
    columnsPassedOver: query.records ? 'the query lists records, and adds nothing up' : context.columnsPassedOver,
  };
}
