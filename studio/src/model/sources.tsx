import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { useCatalog } from '../api/catalog.ts';
import { request } from '../api/client.ts';
import { joinsAddress } from '../shell/addresses.ts';
import { linksTo } from '../ui/page-parts.tsx';

interface Part {
  readonly table: string;
  readonly name: string;
  readonly formula: string | null;
  readonly options: readonly string[];
}

export interface Source {
  readonly formula: readonly string[];
  readonly options: readonly string[];
  readonly parts: readonly Part[];
  readonly paths: readonly (readonly string[])[];
}

export interface ViewSources {
  readonly bases: readonly string[];
  readonly filter: string | null;
  readonly dimensions: readonly { readonly name: string; readonly source: Source }[];
  readonly measures: ViewSources['dimensions'];
}

const FIELD = '{ name source { formula options parts { table name formula options } paths } }';
const SOURCES = `query ($view: String!) {
  catalog { view(name: $view) { bases filter dimensions ${FIELD} measures ${FIELD} } }
}`;

/** Where a view's fields come from. Only admins are told. */
export function useSources(view: string): { data: ViewSources | undefined; error: Error | null } {
  return useQuery({
    queryKey: ['sources', view],
    queryFn: async ({ signal }) =>
      (await request<{ catalog: { view: ViewSources } }>(SOURCES, { view }, signal)).catalog.view,
    enabled: useCatalog().caller.isAdmin,
  });
}

const withOptions = (formula: string, options: readonly string[]): string => [formula, ...options].join(' · ');

function PartLine({ table, name, formula, options }: Part): ReactNode {
  return (
    <code>
      {linksTo([table], joinsAddress)}.{name}
      {formula && <span className="muted"> = {withOptions(formula, options)}</span>}
    </code>
  );
}

export function FieldSource({ formula, options, parts, paths }: Source): ReactNode {
  const formulas = parts.filter((part) => part.formula !== null);
  const columns = parts.filter((part) => part.formula === null);
  const rows = {
    Formula: formula.length > 0 && <code>{withOptions(formula.join(', or else '), options)}</code>,
    Uses: formulas.length > 0 && formulas.map((part) => <PartLine key={`${part.table}.${part.name}`} {...part} />),
    Columns: columns.length > 0 && (
      <span className="columns">
        {columns.map((part) => (
          <PartLine key={`${part.table}.${part.name}`} {...part} />
        ))}
      </span>
    ),
    'Join path':
      paths.length > 0 && paths.map((path) => <code key={path.join()}>{linksTo(path, joinsAddress, ' → ')}</code>),
  };
  return (
    <dl className="source">
      {Object.entries(rows).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
