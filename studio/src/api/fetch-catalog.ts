import type { Catalog } from './catalog.ts';
import { request } from './client.ts';

const FIELD = '{ name label description type format fixedArguments grantedBy }';

const CATALOG = `{
  catalog {
    caller { subject profiles isAdmin }
    settings { timeZone fiscalYearStart }
    views {
      name label description time unavailable
      dimensions ${FIELD}
      measures ${FIELD}
    }
  }
}`;

export async function fetchCatalog(signal: AbortSignal): Promise<Catalog> {
  return (await request<{ catalog: Catalog }>(CATALOG, {}, signal)).catalog;
}
