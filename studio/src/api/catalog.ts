import { createContext, use } from 'react';
import { request } from './client.ts';

const NUMBER_TYPES = ['INT', 'BIGINT', 'DECIMAL', 'FLOAT'] as const;
const TIME_TYPES = ['DATE', 'TIMESTAMP', 'TIMESTAMPTZ'] as const;

export type ValueType = (typeof NUMBER_TYPES | typeof TIME_TYPES)[number] | 'BOOLEAN' | 'TEXT' | 'JSON' | 'OTHER';

export const isNumber = (type: ValueType): boolean => NUMBER_TYPES.some((other) => other === type);
export const isTime = (type: ValueType): boolean => TIME_TYPES.some((other) => other === type);

export interface Field {
  readonly name: string;
  readonly label: string;
  readonly description: string | null;
  readonly type: ValueType;
  readonly format: string | null;
  /** The model gave the measure a window or a filter of its own. */
  readonly hasArguments?: boolean;
}

export interface View {
  readonly name: string;
  readonly label: string;
  readonly description: string | null;
  readonly time: string | null;
  readonly unavailable: string | null;
  readonly dimensions: readonly Field[];
  readonly measures: readonly Field[];
}

export interface Catalog {
  readonly caller: { readonly subject: string | null; readonly profiles: readonly string[]; readonly isAdmin: boolean };
  readonly settings: { readonly timeZone: string; readonly fiscalYearStart: number };
  readonly views: readonly View[];
}

const CATALOG = `{
  catalog {
    caller { subject profiles isAdmin }
    settings { timeZone fiscalYearStart }
    views {
      name label description time unavailable
      dimensions { name label description type format }
      measures { name label description type format hasArguments }
    }
  }
}`;

export async function fetchCatalog(signal: AbortSignal): Promise<Catalog> {
  return (await request<{ catalog: Catalog }>(CATALOG, {}, signal)).catalog;
}

export const CatalogContext = createContext<Catalog | undefined>(undefined);

export function useCatalog(): Catalog {
  const catalog = use(CatalogContext);
  if (!catalog) throw new Error('The catalog was read before it loaded.');
  return catalog;
}

export function measureOf(view: View, name: string): Field | undefined {
  return view.measures.find((field) => field.name === name);
}

export function fieldOf(view: View, name: string): Field | undefined {
  return view.dimensions.find((field) => field.name === name) ?? measureOf(view, name);
}
