import { Braces, CalendarDays, Hash, type LucideIcon, Sigma, ToggleLeft, Type } from 'lucide-react';
import type { ReactNode } from 'react';
import { isNumber, isTime, type ValueType } from '../api/catalog.ts';

function iconOf(type: ValueType): LucideIcon {
  if (isTime(type)) return CalendarDays;
  if (isNumber(type)) return Hash;
  if (type === 'JSON') return Braces;
  return type === 'BOOLEAN' ? ToggleLeft : Type;
}

export function FieldIcon({ type, isMeasure }: { type: ValueType; isMeasure: boolean }): ReactNode {
  const Icon = isMeasure ? Sigma : iconOf(type);
  return <Icon className={isMeasure ? 'measure-icon' : 'dimension-icon'} aria-hidden />;
}
