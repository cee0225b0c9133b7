import type { Access } from '../access/access.ts';
import { type Grant, grantFor, requireAvailable } from '../access/grant.ts';
import type {
  Generation,
  Path,
  RowExpression,
  Table,
  View,
  ViewDimension,
  ViewField,
  ViewMeasure,
} from '../bind/generation.ts';
import { fieldsBehind } from '../bind/views/measure-parts.ts';
import { WEEKDAYS } from '../model/schema/settings.ts';
import { didYouMean } from '../model/suggest.ts';
import { certain } from '../query/collections.ts';
import { isTimeKind } from '../query/data-type.ts';
import { badQuery } from '../query/errors.ts';
import type { Calendar } from '../query/periods.ts';
import type { Query, Test } from '../query/query.ts';
import { zoneName } from '../query/time-zone.ts';

import { name, type Parameter, parameter, type Sql, type Value } from '../sql/tree.ts';
import { ownGrainsFor } from './calendars/own-grains.ts';
import type { ColumnScan } from './columns/column-scan.ts';
import type { Scan } from './logical/scan.ts';
import type { Stream } from './operators/stream.ts';
import { Parameters } from './parameters.ts';
import type { KeyCheck } from './plan.ts';
import type { PassedKey } from './rows/passed-keys.ts';

/** The rollups that may stand in for the raw tables. */
export interface AvailableRollups {
  /** Equal only while every scan would be given the same stream. */
  readonly key: string;
  /** A stream that gives exactly the scan's answer for the context's grant, if there is one. */
  streamFor(scan: Scan, context: Context): Stream | undefined;
}

/** The column copies stand in for the tables in the same way. */
export type AvailableColumns = AvailableRollups;

export interface PlanOptions {
  readonly rollups?: AvailableRollups | undefined;
  readonly columns?: AvailableColumns | undefined;
  /** In milliseconds since 1970. */
  readonly now?: number;
  /** A cached plan is reused with other operands. Each test whose operand may be replaced has a name here, its slot. */
  readonly slots?: ReadonlyMap<Test, string>;
}

/** What every stage of planning one query needs (view, grant, calendar), and what the stages have gathered so far. */
export class Context {
  readonly generation: Generation;
  readonly view: View;
  readonly fields: readonly string[];
  readonly grant: Grant;
  readonly calendar: Calendar;
  /** The zone of the session that will run the statement. */
  readonly sessionZone: string;
  readonly options: PlanOptions;
  readonly parameters: Parameters;

  /** Dimensions that the planner needs and the view does not have. Their names hold a space, unlike any field's. */
  readonly addedDimensions = new Map<string, ViewDimension>();
  readonly tablesRead = new Set<string>();
  /** What the statement must verify once, such as that a calendar is as it was. Each is true, or raises an error. */
  readonly conditions = new Map<string, Sql>();
  readonly keyChecks = new Map<string, KeyCheck<Sql> | undefined>();
  readonly sharedQueries: { name: string; query: Sql }[] = [];
  /** By alias, the parents that are joined along a foreign key. */
  readonly passedKeys = new Map<string, PassedKey>();
  /** By the alias of a table that starts a FROM clause, its indexed columns that are never null. */
  readonly neverNull = new Map<string, readonly string[]>();
  /** The name of the rollup behind each rollup table that is read. */
  readonly rollupsUsed = new Map<string, string>();
  readonly rollupsPassedOver = new Map<string, string>();
  /** For each of `options.slots`, how another test's operand becomes the value of that parameter. */
  readonly binders = new Map<string, (test: Test) => Value>();
  readonly columnScans: ColumnScan[] = [];
  columnsPassedOver: string | undefined;
  /** Every name that `alias` has given out. */
  readonly aliases = new Set<string>();

  constructor(query: Query, access: Access, options: PlanOptions = {}) {
    const { settings } = access.generation.model;
    this.generation = access.generation;
    this.options = options;
    this.view = viewOf(query, access);
    this.fields = fieldsBehind(query, this.view);
    for (const field of this.fields) this.field(field);
    this.grant = grantFor(access, this.view, this.fields);
    this.parameters = new Parameters(query, this.view, access.generation.model);
    this.sessionZone = zoneName(settings.time_zone);
    this.calendar = {
      zone: zoneName(query.timeZone ?? settings.time_zone),
      weekStart: WEEKDAYS.indexOf(settings.week_start) + 1,
      fiscalYearStart: settings.fiscal_year_start,
      now: options.now ?? Date.now(),
      ownGrains: ownGrainsFor(this),
    };
  }

  table(table: string): Table {
    return certain(this.generation.tables.get(table), `table ${table}`);
  }

  /** The table at the end of a path. */
  tableAt(start: string, path: Path): Table {
    return this.table(path.at(-1) ?? start);
  }

  field(field: string): ViewField {
    const found = this.view.fields.get(field) ?? this.addedDimensions.get(field);
    if (found) return found;
    const hint = didYouMean(field, [...this.view.fields.keys()]) ?? 'The catalog lists its fields.';
    throw badQuery(`View ${this.view.name} has no field "${field.slice(0, 100)}". ${hint}`);
  }

  dimension(field: string): ViewDimension {
    const found = this.field(field);
    if (found.kind === 'dimension') return found;
    throw badQuery(`${field} is a measure, and a dimension is needed here. To filter on a measure, use having.`);
  }

  /** A dimension's SQL as a base reads it. It is empty if the base does not reach the dimension. */
  expressionOf(field: string, base: string): RowExpression {
    return this.dimension(field).byBase.get(base)?.expression ?? [];
  }

  isTime(field: string): boolean {
    return isTimeKind(this.dimension(field).type.kind);
  }

  measure(field: string): ViewMeasure {
    const found = this.field(field);
    if (found.kind === 'measure') return found;
    throw badQuery(`${field} is a dimension, and a measure is needed here. To filter on a dimension, use where.`);
  }

  /** A name that is new in this statement, and short enough that Postgres does not cut it. */
  alias(hint: string): string {
    const alias = `${hint.replace(/\W/g, '_').slice(0, 40)}_${this.aliases.size + 1}`;
    this.aliases.add(alias);
    return alias;
  }

  /** Puts a query under WITH, and gives its name. */
  share(hint: string, query: Sql): Sql {
    const alias = this.alias(`_${hint}`);
    this.sharedQueries.push({ name: alias, query });
    return name(alias);
  }

  operand(test: Test, type: string, bind: (test: Test) => Value): Parameter {
    const slot = this.options.slots?.get(test);
    if (slot !== undefined) this.binders.set(slot, bind);
    return parameter(bind(test), type, slot);
  }
}

function viewOf(query: Query, access: Access): View {
  const view = access.views.get(query.view);
  if (!view) {
    const hint = didYouMean(query.view, [...access.views.keys()]) ?? 'The catalog lists your views.';
    throw badQuery(`There is no view "${query.view.slice(0, 100)}". ${hint}`);
  }
  requireAvailable(view);
  return view;
}
