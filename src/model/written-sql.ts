// Every SQL expression that a model holds, with the table whose fields its bare names mean.
import { isInterval } from '../query/parameters.ts';
import type { Model } from './model.ts';
import type { ProfileConfig } from './schema/profiles.ts';

export interface WrittenSql {
  readonly text: string;
  /** Left out in a view, where every name has its table before it. */
  readonly table?: string;
  readonly role: 'formula' | 'measure' | 'order' | 'join' | 'field' | 'filter' | 'rule' | 'mask';
  /** The name of the field that it defines, or of the parent that it joins to. */
  readonly name?: string;
  /** For messages, such as `the measure "orders.revenue"`. */
  readonly description: string;
}

export function writtenSql(model: Model): WrittenSql[] {
  const found: WrittenSql[] = [];
  const add = (place: Omit<WrittenSql, 'text'>, ...texts: (string | undefined)[]): void => {
    for (const text of texts) if (text !== undefined) found.push({ ...place, text });
  };
  const entries = [...[...model.tables].map(([name, { config }]) => [name, config] as const), ...model.additions];
  for (const [table, { dimensions, measures }] of entries) {
    for (const [name, { sql, measure, sort_by }] of dimensions) {
      const place = { table, name, description: `the dimension "${table}.${name}"` };
      add({ ...place, role: 'formula' }, sql);
      add({ ...place, role: 'measure' }, measure);
      add({ ...place, role: 'order' }, sort_by);
    }
    for (const [name, { sql, first, last, per = [] }] of measures) {
      const place = { table, name, description: `the measure "${table}.${name}"` };
      add({ ...place, role: 'measure' }, sql);
      add({ ...place, role: 'order' }, first, last, ...per);
    }
  }
  for (const [table, { joins }] of [...entries, ...model.aliases]) {
    for (const [name, { by, as_of, after, before, time, within }] of joins) {
      const description = `the join from "${table}" to "${name}"`;
      const length = within === undefined || isInterval(within) ? undefined : within;
      add({ table, name, role: 'join', description }, ...by, as_of, after, before, length);
      add({ table: name, role: 'order', description }, time);
    }
  }
  for (const [view, { filter, fields, include }] of model.views) {
    const named = include.filter((entry) => !/^!|\*$/.test(entry));
    add({ role: 'field', description: `the included fields of view "${view}"` }, ...named);
    add({ role: 'filter', description: `the filter of view "${view}"` }, filter);
    for (const [name, { sql, sort_by = [] }] of fields) {
      add({ role: 'field', description: `the field "${name}" of view "${view}"` }, ...sql, ...sort_by);
    }
  }
  for (const [profile, config] of model.profiles) {
    for (const table of ruledTables(config)) {
      add({ table, role: 'rule', description: `a row rule of profile "${profile}"` }, config.rows.get(table));
    }
    for (const [field, text] of config.mask) {
      add({ table: splitField(field)?.table, role: 'mask', description: `a mask of profile "${profile}"` }, text);
    }
  }
  return found;
}

/** The tables with a rule other than `true`. */
export function ruledTables({ rows }: ProfileConfig): string[] {
  return [...rows].filter(([, rule]) => rule.trim().toLowerCase() !== 'true').map(([table]) => table);
}

export interface FieldName {
  readonly table: string;
  readonly name: string;
}

export function splitField(text: string): FieldName | undefined {
  const [, table, name] = /^"?([^."]+)"?\."?(.+?)"?$/.exec(text) ?? [];
  return table && name ? { table, name } : undefined;
}
