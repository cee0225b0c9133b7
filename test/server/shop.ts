export const SHOP_SQL = `
  create schema shop;
  create table shop.orders (id int primary key, country text, amount numeric);
  insert into shop.orders values (1, 'NO', 10), (2, 'NO', 5), (3, 'JP', 7.5);`;

export const SHOP_MODEL = `
tables:
  orders:
    from: shop.orders
    measures: { revenue: sum(amount) }
views:
  sales:
    base: orders
    fields:
      country: orders.country
      revenue: orders.revenue
`;

/** Everything that makes Baseview write: a webhook, a derived table with history, and a view in the database. */
export const PIPELINE_MODEL = `
webhooks:
  app: { provider: token, secret_env: APP_TOKEN, event_id: event }
tables:
  signups:
    webhook: app
    key: id
    history: true
    columns: { id: integer, seats: integer }
    measures: { total_seats: sum(seats) }
  large_signups:
    sql: select id, seats from signups where seats > 5
    materialize: table
    key: id
    measures: { large_count: count(*) }
  small_signups:
    sql: select id from signups where seats <= 5
    measures: { small_count: count(*) }
views:
  signups:
    base: [signups, large_signups, small_signups]
    fields:
      seats: signups.total_seats
      large: large_signups.large_count
      small: small_signups.small_count
rollups:
  all_seats: { view: signups, measures: [seats] }
`;

export const PIPELINE_ENV = { APP_TOKEN: 'the-token-that-the-app-sends' };

export async function signUp(
  server: { post: (...request: [string, string, Record<string, string>]) => Promise<Response> },
  event: object,
) {
  const response = await server.post('/webhooks/app', JSON.stringify(event), {
    authorization: `Bearer ${PIPELINE_ENV.APP_TOKEN}`,
  });
  return response.status;
}
