import type { View } from '../bind/generation.ts';
import { badQuery } from '../query/errors.ts';
import { parseQueryInput } from '../query/input/query.ts';
import type { Query } from '../query/query.ts';
import { zoneName } from '../query/time-zone.ts';
import { readFormula } from './pgwire/translate/formula.ts';

/** Reads a caller's query from JSON. Its formulas go through the SQL port's checker, and can name only these views' fields. */
export function readQuery(json: unknown, views: ReadonlyMap<string, View>): Query {
  return parseQueryInput(json, views, (text, at, name, timeZone) => {
    const view = views.get(name);
    if (!view) throw badQuery(`There is no view "${name.slice(0, 100)}". The catalog lists your views.`);
    return readFormula(text, at, view, timeZone && zoneName(timeZone));
  });
}
