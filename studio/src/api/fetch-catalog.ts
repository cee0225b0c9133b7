import type { Catalog } from './catalog.ts';
import { dataOf, post, resultOf } from './client.ts';

const FIELD = `{
  name label description type format group deprecated isArray additivity requires parameters fixedArguments grantedBy
}`;

const CATALOG = `{
  catalog {
    version
    caller { subject profiles isAdmin expiresAt }
    settings { timeZone fiscalYearStart grains { name label starts end within } }
    views {
      name label description time unavailable
      dimensions ${FIELD}
      measures ${FIELD}
      parameters { name label description type default values }
      hierarchies { label levels }
    }
  }
}`;

export async function fetchCatalog(signal: AbortSignal): Promise<Catalog> {
  const response = await post('graphql', { query: CATALOG }, { signal });
  const clockSkewMs = Date.parse(response.headers.get('date') ?? '') - Date.now() || 0;
  return { ...dataOf<{ catalog: Catalog }>(await resultOf(response)).catalog, clockSkewMs };
}
