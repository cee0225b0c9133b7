// Where a view's field comes from: what was written for it, the tables' fields under that, and the joins to them.
import type { Generation, Path, RowExpression, View, ViewField } from '../../bind/generation.ts';
import { callsOf } from '../../bind/views/measure-parts.ts';
import type { TableConfig } from '../../model/schema/tables.ts';
import { includedSql } from '../../model/wide-views.ts';
import { uniqueBy } from '../../query/collections.ts';
import { holes } from '../../sql/tree.ts';

export interface FieldSource {
  readonly formula: readonly string[];
  readonly options: readonly string[];
  readonly parts: readonly TableField[];
  readonly paths: readonly Path[];
}

interface TableField {
  readonly table: string;
  readonly name: string;
  /** A stored column has none. */
  readonly formula?: string;
  readonly options: readonly string[];
}

/** A path here starts with its base, and so ends with the table that it leads to. */
interface Trace {
  readonly path: Path;
  readonly part?: TableField;
}

/** The keys of a field that do not change its values. */
const PRESENTATION = new Set(['sql', 'measure', 'label', 'description', 'format', 'group', 'deprecated', 'meta']);

export function sourceOf(generation: Generation, view: View, field: ViewField): FieldSource {
  const viewConfig = generation.model.views.get(view.name);
  const config = viewConfig?.fields.get(field.name);
  const traces = tracesOf(generation, field);
  const measures = field.kind === 'measure' ? field.tableMeasures.map((each) => measureOf(generation, each)) : [];
  const parts = [...measures, ...traces.flatMap(({ part }) => part ?? [])];
  // `include` may name several tables, of which only one has such a field.
  const included = (viewConfig ? includedSql(viewConfig, field.name) : []).filter((sql) =>
    parts.some(({ table, name }) => name === field.name && sql.split('.').at(-2) === table),
  );
  const paths = uniqueBy(traces, ({ path }) => JSON.stringify(path)).map(({ path }) => path);
  return {
    formula: config?.sql ?? included,
    options: optionsOf(config),
    parts: uniqueBy(parts, (part) => JSON.stringify(part)),
    paths: paths.filter((path) => !paths.some((other) => leadsOnFrom(path, other))).sort((a, b) => a.length - b.length),
  };
}

function leadsOnFrom(start: Path, path: Path): boolean {
  return path.length > start.length && start.every((table, step) => path[step] === table);
}

function tracesOf(generation: Generation, field: ViewField): Trace[] {
  if (field.kind === 'dimension') {
    return [...field.byBase].flatMap(([base, { expression }]) => traceRow(generation, [base], expression));
  }
  return callsOf(field).flatMap(({ call, homePaths }) =>
    [...homePaths].flatMap(([base, toHome]) => {
      const path = [base, ...toHome];
      const read = [call.arguments, call.withinGroup, call.filter, call.pick?.by, ...(call.pick?.per ?? [])];
      return [{ path }, ...read.flatMap((expression) => traceRow(generation, path, expression ?? []))];
    }),
  );
}

/** Follows the fields that some SQL names, and in turn those in their formulas. */
function traceRow(generation: Generation, start: Path, expression: RowExpression): Trace[] {
  const traces = new Map<string, Trace>();
  const follow = (from: Path, row: RowExpression): void => {
    for (const hole of holes(row)) {
      if (hole.kind !== 'field') continue;
      const path = [...from, ...hole.path];
      const key = JSON.stringify([path, hole.name]);
      if (traces.has(key)) continue;
      const table = path.at(-1) ?? '';
      const config = configOf(generation, table)?.dimensions.get(hole.name);
      const formula = config?.sql ?? config?.measure;
      traces.set(key, { path, part: { table, name: hole.name, formula, options: optionsOf(config) } });
      const definition = generation.tables.get(table)?.dimensions.get(hole.name)?.definition;
      if (definition?.kind === 'formula') follow(path, definition.expression);
    }
  };
  follow(start, expression);
  return [...traces.values()];
}

function measureOf(generation: Generation, { table, name }: { table: string; name: string }): TableField {
  const config = configOf(generation, table)?.measures.get(name);
  return { table, name, formula: config?.sql, options: optionsOf(config) };
}

function configOf({ model }: Generation, written: string): TableConfig | undefined {
  const name = model.aliases.get(written)?.of ?? written;
  return model.tables.get(name)?.config ?? model.additions.get(name);
}

function optionsOf(config: object = {}): string[] {
  return Object.entries(config)
    .filter(([key, value]) => value !== undefined && !PRESENTATION.has(key))
    .map(([key, value]) => `${key}: ${written(value)}`);
}

/** As flow YAML, with a span such as `{ count: 1, unit: 'YEAR' }` in the words that the model uses for it. */
function written(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(written).join(', ')}]`;
  if (typeof value !== 'object' || value === null) return String(value);
  if ('count' in value && 'unit' in value) return `${value.count} ${String(value.unit).toLowerCase()}`;
  const entries = Object.entries(value).map(([key, each]) => `${key}: ${written(each)}`);
  return `{ ${entries.join(', ')} }`;
}
