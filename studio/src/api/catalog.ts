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
  readonly group: string | null;
  /** Why it should no longer be used. */
  readonly deprecated: string | null;
  readonly isArray: boolean;
  /** Whether a measure's records add up to it, or its groups at least have a share of it. */
  readonly additivity: 'SUM' | 'AMOUNT' | 'NONE' | null;
  /** The dimensions that a query of this measure must group by, or filter to one value. */
  readonly requires: readonly string[];
  readonly parameters: readonly string[];
  /** What the view has fixed for a measure, such as `ago`. */
  readonly fixedArguments: readonly string[];
  /** Those of the caller's profiles that grant it. */
  readonly grantedBy: readonly string[];
}

export interface Parameter {
  readonly name: string;
  readonly label: string;
  readonly description: string | null;
  readonly type: Exclude<ValueType, 'INT' | 'JSON' | 'OTHER'> | 'INTEGER' | 'INTERVAL';
  readonly default: unknown;
  readonly values: readonly unknown[] | null;
}

export interface Hierarchy {
  readonly label: string;
  /** From the coarsest to the finest. */
  readonly levels: readonly string[];
}

export interface View {
  readonly name: string;
  readonly label: string;
  readonly description: string | null;
  readonly time: string | null;
  readonly unavailable: string | null;
  readonly dimensions: readonly Field[];
  readonly measures: readonly Field[];
  readonly parameters: readonly Parameter[];
  readonly hierarchies: readonly Hierarchy[];
}

/** A grain of one of the model's own calendars. */
export interface OwnGrain {
  readonly name: string;
  readonly label: string;
  /** The first day of each period, and the day after the last period. */
  readonly starts: readonly string[];
  readonly end: string;
  /** The longer grains whose periods are made of this one's. */
  readonly within: readonly string[];
}

export interface Calendar {
  readonly fiscalYearStart: number;
  /** From the shortest to the longest. */
  readonly grains: readonly OwnGrain[];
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
  readonly settings: Calendar & { readonly timeZone: string };
  readonly views: readonly View[];
}

export const CatalogContext = createContext<Catalog | undefined>(undefined);

export function useCatalog(): Catalog {
  const catalog = use(CatalogContext);
  if (!catalog) throw new Error('The catalog was read before it loaded.');
  return catalog;
}

export function measureOf(view: View, name: string | undefined): Field | undefined {
  return view.measures.find((field) => field.name === name);
}

export function fieldOf(view: View, name: string | undefined): Field | undefined {
  return view.dimensions.find((field) => field.name === name) ?? measureOf(view, name);
}

export function isTimeDimension(view: View, name: string | undefined): boolean {
  return view.dimensions.some((field) => field.name === name && isTime(field.type));
}

export const labelOfField = (view: View, name: string): string => fieldOf(view, name)?.label ?? name;

export const fieldCount = ({ measures, dimensions }: View): number => measures.length + dimensions.length;
