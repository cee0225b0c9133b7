import { LRUCache } from 'lru-cache';
import { Temporal } from 'temporal-polyfill';
import { badQuery } from './errors.ts';
import { DAY_MS } from './period-lists.ts';

// Postgres reads these as abbreviations, with no summer time.
const ZONES_NAMED_LIKE_ABBREVIATIONS: Readonly<Record<string, string>> = {
  CET: 'Europe/Brussels',
  MET: 'Europe/Brussels',
  EET: 'Europe/Athens',
  WET: 'Europe/Lisbon',
};

const zoneNames = new LRUCache<string, string>({ max: 1000, memoMethod: resolveZone });

/** The name by which Postgres and JavaScript both mean this zone. */
export function zoneName(written: string): string {
  return zoneNames.memo(written);
}

function resolveZone(written: string): string {
  const canonical = canonicalZone(written);
  // Postgres reads an offset such as +02:00 with the opposite sign.
  if (canonical === undefined || /^[+-]/.test(canonical)) {
    throw badQuery(`"${written.slice(0, 80)}" is not a time zone. Use an IANA name such as "Europe/Berlin" or "UTC".`);
  }
  if (written.includes('/') && canonical !== 'UTC') return written;
  return ZONES_NAMED_LIKE_ABBREVIATIONS[canonical] ?? canonical;
}

function canonicalZone(written: string): string | undefined {
  try {
    return new Intl.DateTimeFormat('en', { timeZone: written }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

const POSTGRES_TIMESTAMPTZ = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(\.\d+)?([+-]\d\d(?::\d\d){0,2})$/;

/** Turns Postgres's text for a timestamptz into ISO 8601 with the zone's offset. Infinities and BC stay as they are. */
export function timestampFormatter(zone: string): (postgresText: string) => string {
  const offsetAt = (ms: number): string => Temporal.Instant.fromEpochMilliseconds(ms).toZonedDateTimeISO(zone).offset;
  // Asking for an offset is slow, so it is asked once for each day that is not near a clock change.
  const steadyOffsets = new LRUCache<string, string>({
    max: 50_000,
    memoMethod(date) {
      const midnight = Date.parse(date);
      const before = offsetAt(midnight - DAY_MS);
      return before === offsetAt(midnight + 2 * DAY_MS) ? before : '';
    },
  });
  return (postgresText) => {
    const match = POSTGRES_TIMESTAMPTZ.exec(postgresText);
    if (!match) return postgresText;
    const [, date = '', time, fraction = '', given = ''] = match;
    const steady = zone === 'UTC' ? '+00:00' : steadyOffsets.memo(date);
    if (steady === (given.length === 3 ? `${given}:00` : given)) return `${date}T${time}${fraction}${steady}`;
    const instant = Date.parse(`${date}T${time}Z`) - offsetMs(given);
    // ISO 8601 has no seconds in an offset, which local mean times have.
    const offset = (steady || offsetAt(instant)).slice(0, 6);
    return `${new Date(instant + offsetMs(offset)).toISOString().slice(0, -5)}${fraction}${offset}`;
  };
}

function offsetMs(offset: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = offset.slice(1).split(':').map(Number);
  return (offset.startsWith('-') ? -1000 : 1000) * (hours * 3600 + minutes * 60 + seconds);
}
