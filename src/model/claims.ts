import { type NameSyntax, parseExpression, rowSyntax } from '../sql/expression.ts';
import { SqlSyntaxError } from '../sql/parse.ts';
import { holes } from '../sql/tree.ts';
import type { ProfileConfig } from './schema/profiles.ts';

/** Where a name such as `claims.org.id` points in a token, if it is a claim. */
export function claimPath({ parts: [first, ...rest] }: NameSyntax): string[] | undefined {
  return first?.value === 'claims' && rest.length > 0 ? rest.map(({ written }) => written) : undefined;
}

/** The paths of the claims that a profile reads. It needs no database, and leaves faulty SQL for binding to report. */
export function claimsReadBy({ rows, mask }: ProfileConfig): string[][] {
  return [...rows.values(), ...mask.values()].flatMap((text) => {
    try {
      const paths = holes(rowSyntax(parseExpression(text))).map((hole) => hole.kind === 'name' && claimPath(hole));
      return paths.filter((path) => Array.isArray(path));
    } catch (error) {
      if (error instanceof SqlSyntaxError) return [];
      throw error;
    }
  });
}
