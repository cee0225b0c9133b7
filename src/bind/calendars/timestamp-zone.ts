// With `settings.timestamp_zone`, a `timestamp` column is read as the instant that it stands for. All that is built on
// it then behaves as it would on a `timestamptz` column.
import type { Settings } from '../../model/schema/settings.ts';
import { type DataType, TYPES } from '../../query/data-type.ts';
import { zoneName } from '../../query/time-zone.ts';
import { quoteLiteral } from '../../sql/print.ts';
import type { Template } from '../../sql/tree.ts';
import type { Typed } from '../binder.ts';
import type { RowReference, TableDimension } from '../generation.ts';

export function timestampZoneOf({ timestamp_zone }: Settings): string | undefined {
  return timestamp_zone === undefined ? undefined : zoneName(timestamp_zone);
}

/** The zone in which a column of this type is written, if the model gives one. */
function zoneOfColumn(type: DataType | undefined, settings: Settings): string | undefined {
  return type?.kind === 'timestamp' ? timestampZoneOf(settings) : undefined;
}

/** Turns a `timestamp` in the zone into an instant, and an instant into a `timestamp` in the zone. */
function atTimeZone(value: Template<RowReference>, zone: string): Template<RowReference> {
  return ['((', ...value, `) at time zone ${quoteLiteral(zone)})`];
}

export function columnValue(
  name: string,
  type: DataType,
  settings: Settings,
): Pick<TableDimension, 'type' | 'definition'> {
  const writtenIn = zoneOfColumn(type, settings);
  if (!writtenIn) return { type, definition: { kind: 'column' } };
  const expression = atTimeZone([{ kind: 'column', name }], writtenIn);
  return { type: TYPES.timestamptz, definition: { kind: 'formula', expression, strict: true, writtenIn } };
}

/** The value in the form that a stored column has it, so that a join can use that column's index. */
export function asWrittenIn(
  stored: DataType | undefined,
  value: Typed<RowReference>,
  settings: Settings,
): Typed<RowReference> {
  const zone = value.type.kind === 'timestamptz' ? zoneOfColumn(stored, settings) : undefined;
  return zone ? { ...value, template: atTimeZone(value.template, zone), type: TYPES.timestamp } : value;
}
