import type { Bench } from '../bench.ts';
import { residentMegabytes } from '../measure.ts';
import { STAR_MODEL } from '../star.ts';

const PROFILES = `
settings: { cache_megabytes: 0 }
profiles:
  analyst: { views: [sales] }
  by_country: { views: [sales], rows: { customers: country = claims.country } }
  by_customer: { views: [sales], rows: { customers: id = claims.customer } }`;

const TENANTS = 10_000;

export async function run(bench: Bench): Promise<void> {
  const project = await bench.star();
  project.write('semantic/model.yml', `${STAR_MODEL}      customer_key: customers.id${PROFILES}`);
  const server = await bench.serve(project);
  const analyst = server.token({ profiles: 'analyst' });
  const ROWS = '{ rows { status revenue order_count } }';

  const cases = [
    {
      tenant: 'One country of 25',
      claims: { profiles: 'by_country', country: 'country_03' },
      where: 'country: { eq: "country_03" }',
      runs: 15,
    },
    {
      tenant: 'One customer',
      claims: { profiles: 'by_customer', customer: 7 },
      where: 'customer_key: { eq: 7 }',
      runs: 1000,
    },
  ];
  const rows = [];
  for (const { tenant, claims, where, runs } of cases) {
    const token = server.token(claims);
    const ruled = (): Promise<Buffer> => server.ask(`{ sales ${ROWS} }`, undefined, token);
    const filtered = (): Promise<Buffer> => server.ask(`{ sales(where: { ${where} }) ${ROWS} }`, undefined, analyst);
    if (!(await ruled()).equals(await filtered())) throw new Error(`${tenant}: the rule and the filter disagree.`);
    // Both are warmed first, or the one that goes second would find the server's code already compiled.
    await bench.median(() => ruled().then(filtered), { runs: 2 * runs });
    const options = { runs, warmUps: 0 };
    const [rule, filter] = [await bench.median(ruled, options), await bench.median(filtered, options)];
    rows.push({ Tenant: tenant, 'Rule, ms': rule, 'Filter, ms': filter, Ratio: rule / filter });
  }
  bench.table(rows);

  const memory = [];
  for (let customer = 1; customer <= TENANTS; customer++) {
    await server.ask(`{ sales ${ROWS} }`, undefined, server.token({ profiles: 'by_customer', customer }));
    if (customer % (TENANTS / 5) === 0)
      memory.push({ Tenants: customer, 'Resident, MB': residentMegabytes(server.pid) });
  }
  bench.table(memory);
}
