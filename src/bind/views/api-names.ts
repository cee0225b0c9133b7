import type { Problem } from '../../model/model.ts';
import { isTimeKind } from '../../query/data-type.ts';
import { PART_SUFFIX } from '../../query/input/filters.ts';
import type { View } from '../generation.ts';

export const RESERVED_VIEWS = ['catalog', 'query', 'values', 'admin'];
export const RESERVED_FIELDS = ['and', 'or', 'not', 'none', 'alias', 'true', 'false', 'null'];

/** `order_items` gives `OrderItems`, with which the names of the view's GraphQL types begin. */
export function typePrefix(view: string): string {
  return view.replace(/(?:^|_+)([A-Za-z])/g, (_, letter: string) => letter.toUpperCase());
}

export function nameFault(name: string, reserved: readonly string[]): string | undefined {
  if (!/^(?!__)[A-Za-z_]\w*$/.test(name)) return 'use only A to Z, digits and "_", and start with a letter';
  return reserved.includes(name) ? 'the API uses that name itself' : undefined;
}

/** Views and fields are served under their own names, so each must be one that GraphQL and the API leave free. */
export function checkApiNames(views: Iterable<View>): Problem[] {
  const problems: Problem[] = [];
  const prefixes = new Map<string, string>();
  for (const view of views) {
    const at = ['views', view.name];
    const namesake = prefixes.get(typePrefix(view.name));
    prefixes.set(typePrefix(view.name), view.name);
    const why =
      nameFault(view.name, RESERVED_VIEWS) ??
      (namesake && `its GraphQL types would have the same names as those of "${namesake}"`);
    if (why) problems.push({ at, within: 'key', message: `A view cannot be named "${view.name}": ${why}` });
    for (const name of view.fields.keys()) {
      const stem = name.endsWith(PART_SUFFIX) ? view.fields.get(name.slice(0, -PART_SUFFIX.length)) : undefined;
      const isTwin = stem?.kind === 'dimension' && isTimeKind(stem.type.kind);
      const whyNot =
        nameFault(name, RESERVED_FIELDS) ?? (isTwin && `the API uses that name for the parts of "${stem.name}"`);
      const message = `A field cannot be named "${name}": ${whyNot}`;
      if (whyNot) problems.push({ at: [...at, 'fields', name], within: 'key', message });
    }
  }
  return problems;
}
