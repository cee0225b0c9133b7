import { createContext, use } from 'react';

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
  /** What the view has fixed for a measure, such as `ago`. */
  readonly fixedArguments: readonly string[];
  /** Those of the caller's profiles that grant it. */
  readonly grantedBy: readonly string[];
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
  readonly version: string;
  readonly caller: {
    readonly subject: string | null;
    readonly profiles: readonly string[];
    readonly isAdmin: boolean;
    readonly expiresAt: string | null;
  };
  /** How far the server's clock is ahead of this one. */
  readonly clockSkewMs: number;
  readonly settings: { readonly timeZone: string; readonly fiscalYearStart: number };
  readonly views: readonly View[];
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

export function isTimeDimension(view: View, name: string): boolean {
  return view.dimensions.some((field) => field.name === name && isTime(field.type));
}

export const fieldCount = ({ measures, dimensions }: View): number => measures.length + dimensions.length;
