import { ADMIN_PROFILE } from '../access/caller.ts';
import type { Generation, View } from '../bind/generation.ts';
import { issueToken } from '../server/issue-token.ts';
import type { Server } from '../server/server.ts';

const TOKEN_SECONDS = 86_400;

/** What `serve` prints once it is ready. A token is shown only if Baseview made the secret itself. */
export async function welcome({ url, sqlPort, runtime }: Server): Promise<string> {
  const lines = [`Baseview is ready at ${url}`, `  GraphQL   ${url}/graphql`];
  if (sqlPort !== undefined) lines.push(`  SQL       port ${sqlPort}, with a token as the password`);
  if (!runtime.database.embedded || process.env.BASEVIEW_JWT_SECRET) {
    if (runtime.tokens.secret) lines.push(`  Sign in   with what "baseview token --profile ${ADMIN_PROFILE}" prints`);
    return lines.join('\n');
  }

  const token = await issueToken(runtime, [ADMIN_PROFILE], {}, TOKEN_SECONDS);
  return [
    ...lines,
    '',
    'Open the studio, signed in as the admin for a day:',
    `  ${url}/#token=${token}`,
    '',
    'Or ask from another terminal:',
    `  TOKEN=${token}`,
    `  curl ${url}/graphql -H "Authorization: Bearer $TOKEN" -H 'Content-Type: application/json' \\`,
    `    -d '${JSON.stringify({ query: firstQuery(runtime.models.current()) })}'`,
    '',
  ].join('\n');
}

/** A plain measure by a text dimension that every base reaches, from the view that has the most fields. */
function firstQuery({ views }: Generation): string {
  const usable = [...views.values()].filter((view) => !view.unavailable).sort((a, b) => b.fields.size - a.fields.size);
  const [view] = usable.filter((each) => firstFields(each).length > 0);
  return view
    ? `{ ${view.name}(limit: 5) { rows { ${firstFields(view).join(' ')} } } }`
    : '{ catalog { views { name } } }';
}

function firstFields(view: View): string[] {
  const fields = [...view.fields.values()];
  const dimension = fields.find(
    (field) => field.kind === 'dimension' && field.type.kind === 'text' && field.byBase.size === view.bases.length,
  );
  const measure = fields.find((field) => field.kind === 'measure' && !field.arguments);
  return [dimension, measure].flatMap((field) => field?.name ?? []);
}
