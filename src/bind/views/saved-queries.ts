import { checkViewExists, isPartLeftOut, type Model, type Problem } from '../../model/model.ts';
import { suggest } from '../../model/suggest.ts';
import { tablesOf } from '../../model/table-kind.ts';
import { includedSql } from '../../model/wide-views.ts';
import { PART_SUFFIX } from '../../query/input/filters.ts';
import type { Generation, View } from '../generation.ts';

/** Checks the view and the fields that each `query` table names. */
export function checkSavedQueries(model: Model): Problem[] {
  return tablesOf(model.tables, 'query').flatMap(({ name, query }): Problem[] => {
    const at = ['tables', name, 'query'];
    const written = model.views.get(query.view);
    if (!written) return checkViewExists(model, query.view, [...at, 'view']);
    const isField = (field: string) =>
      written.fields.has(field) ||
      includedSql(written, field).length > 0 ||
      isPartLeftOut(model, ['views', query.view, 'fields', field]);
    return query.fields.flatMap(({ name: field }, index) => {
      const stem = field.endsWith(PART_SUFFIX) ? field.slice(0, -PART_SUFFIX.length) : field;
      if (isField(field) || isField(stem)) return [];
      const message = `View "${query.view}" has no field "${field}"`;
      return { at: [...at, 'fields', index], message, hint: suggest(field, written.fields.keys()) };
    });
  });
}

/**
 * The generation in which a view that cannot answer keeps the fields that can. A `query` table is built from this,
 * since its view may be waiting for that very table.
 */
export function withReadyFields(generation: Generation): Generation {
  const narrowed = (view: View): View => {
    if (!view.readyFields?.length) return view;
    const fields = new Map([...view.fields].filter(([name]) => view.readyFields?.includes(name)));
    return { ...view, fields, unavailable: undefined };
  };
  return { ...generation, views: new Map([...generation.views].map(([name, view]) => [name, narrowed(view)])) };
}
