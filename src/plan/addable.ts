import type { Access } from '../access/access.ts';
import type { ViewField } from '../bind/generation.ts';
import { BaseviewError } from '../query/errors.ts';
import type { Expression, Query } from '../query/query.ts';
import { Context } from './context.ts';
import { decideGroups } from './groups.ts';
import { decideRecords } from './records.ts';

/** For each of the view's fields, why it cannot be added to the query, or nothing if it can. */
export function addableFields(query: Query, access: Access): Map<string, string | undefined> {
  const { view } = new Context(query, access);
  return new Map([...view.fields.values()].map((field) => [field.name, refusalOf(withField(query, field), access)]));
}

function withField(query: Query, { kind, name }: ViewField): Query {
  const expression: Expression = kind === 'measure' ? { kind, name } : { kind: 'field', name };
  return { ...query, columns: [...query.columns, { alias: name, expression }] };
}

function refusalOf(query: Query, access: Access): string | undefined {
  try {
    const context = new Context(query, access);
    if (query.records) decideRecords(query, context);
    else decideGroups(query, context);
    return undefined;
  } catch (error) {
    if (error instanceof BaseviewError) return error.message;
    throw error;
  }
}
