import { quoteName } from '../../../sql/print.ts';
import { parameter, type Sql, sql, text } from '../../../sql/tree.ts';
import type { Cells } from '../flatten/flatten.ts';

type Columns = ReadonlyMap<string, string>;

/** These columns of some rows, as the JSON that `json_to_recordset` reads. */
export function recordsJson(
  rows: readonly Cells[],
  columns: Columns,
  labelOf: (name: string, place: number) => string = (name) => name,
): string {
  const names = [...columns.keys()];
  const labels = names.map((name, place) => `${JSON.stringify(labelOf(name, place))}:`);
  const records = rows.map((cells) => {
    const members: string[] = [];
    for (let place = 0; place < names.length; place++) {
      const cell = cells.get(names[place] as string);
      if (cell !== undefined) members.push(labels[place] + cell);
    }
    return `{${members.join(',')}}`;
  });
  return `[${records.join(',')}]`;
}

export function recordType(columns: Columns): string {
  return [...columns].map(([name, type]) => `${quoteName(name)} ${type}`).join(', ');
}

/** Each gets a slot of its own, or printing would compare parameters by their values, which run to megabytes. */
let recordSets = 0;

/**
 * Rows as a relation. Postgres reads each value as it would a literal of its column's type. The values are labelled by
 * their column's place, since the names of a wide row are as long as its values.
 */
export function records(rows: readonly Cells[], columns: Columns): Sql {
  const labelled = recordsJson(rows, columns, (_, place) => String(place));
  const json = parameter(labelled, 'json', `records ${++recordSets}`);
  const type = recordType(new Map([...columns.values()].map((each, place) => [String(place), each])));
  const read = sql`select * from json_to_recordset(${json}) as record (${text(type)})`;
  return sql`(select * from (${read}) as record (${text(namesSql(columns.keys()))}))`;
}

export function namesSql(names: Iterable<string>): string {
  return [...names].map((name) => quoteName(name)).join(', ');
}

export function pickColumns(columns: Columns, names: readonly string[]): Columns {
  return new Map([...columns].filter(([name]) => names.includes(name)));
}

/** SQL for the digest under which a key's tombstone is stored. It stays the same when bigint widens to numeric or text. */
export function keyDigestSql(key: readonly string[], columns: Columns): string {
  const parts = key.map((name) =>
    /^(numeric|decimal)/i.test(columns.get(name) ?? '') ? `trim_scale(${quoteName(name)})` : quoteName(name),
  );
  const list = `array[${parts.map((part) => `${part}::text`).join(', ')}]::text`;
  return `encode(sha256(convert_to(${list}, 'UTF8')), 'base64')`;
}
