import type { Sql } from 'postgres';

export const STAR_MODEL = `
tables:
  customers:
    from: public.customers
    measures: { customer_count: count(*) }
  products:
    from: public.products
  orders:
    from: public.orders
    joins: { customers: customer_id }
    measures:
      order_count: count(*)
      order_total: sum(total)
      shipping_total: sum(shipping)
      buyers: count(distinct customer_id)
  order_items:
    from: public.order_items
    joins: { orders: order_id, products: product_id }
    dimensions:
      size: case when amount < 50 then 'small' when amount < 200 then 'medium' else 'large' end
    measures:
      revenue: sum(amount)
      units: sum(quantity)
      net: sum(amount * (1 - 0.02 * quantity))
      unit_price: revenue / units
  tickets:
    from: public.tickets
    joins: { customers: customer_id }
    measures: { ticket_count: count(*), ticket_minutes: sum(minutes) }
views:
  sales:
    base: [order_items, orders, tickets, customers]
    time: created_at
    fields:
      customer_id: [orders.customer_id, tickets.customer_id, customers.id]
      customer: customers.name
      country: customers.country
      segment: customers.segment
      order_id: orders.id
      status: orders.status
      created_at: orders.created_at
      category: products.category
      brand: products.brand
      size: order_items.size
      net: order_items.net
      unit_price: order_items.unit_price
      revenue: order_items.revenue
      units: order_items.units
      order_count: orders.order_count
      order_total: orders.order_total
      shipping: orders.shipping_total
      buyers: orders.buyers
      ticket_count: tickets.ticket_count
      ticket_minutes: tickets.ticket_minutes
      customer_count: customers.customer_count
`;

/** A whole number below `bound` for row `id`, the same in every run and unrelated between seeds. */
function below(bound: number, seed: number): string {
  return `((hashint4extended(id, ${seed}) & 2147483647) % ${bound})::int`;
}

function oneOf(choices: readonly string[], seed: number): string {
  return `('{${choices.join(',')}}'::text[])[1 + ${below(choices.length, seed)}]`;
}

/** Three years of a shop: an order has 4 items, and a customer has about 6 orders and 2 support tickets. */
export function starData(items: number): string[][] {
  const [orders, customers, tickets] = [4, 24, 12].map((share) => Math.ceil(items / share)) as [number, number, number];
  const products = 2000;
  const tables = {
    customers: {
      rows: customers,
      columns: `'Customer ' || id as name, 'country_' || to_char(${below(25, 1)}, 'FM00') as country,
        ${oneOf(['consumer', 'smb', 'enterprise', 'public'], 2)} as segment`,
    },
    products: {
      rows: products,
      columns: `'Product ' || id as name, 'category_' || to_char(${below(20, 3)}, 'FM00') as category,
        'brand_' || ${below(100, 4)} as brand`,
    },
    orders: {
      rows: orders,
      columns: `1 + ${below(customers, 5)} as customer_id,
        ${oneOf(['completed', 'shipped', 'processing', 'cancelled'], 6)} as status,
        timestamp '2023-01-01' + id::float8 / ${orders} * interval '1095 days' as created_at,
        (10 + ${below(99_000, 7)} * 0.01)::numeric(12, 2) as total, (${below(2000, 8)} * 0.01)::numeric(12, 2) as shipping`,
    },
    order_items: {
      rows: items,
      columns: `(id + 3) / 4 as order_id, 1 + ${below(products, 9)} as product_id, 1 + ${below(5, 10)} as quantity,
        (1 + ${below(25_000, 11)} * 0.01)::numeric(12, 2) as amount`,
    },
    tickets: { rows: tickets, columns: `1 + ${below(customers, 12)} as customer_id, 1 + ${below(120, 13)} as minutes` },
  };
  const indexes = [
    'orders (customer_id)',
    'order_items (order_id)',
    'order_items (product_id)',
    'tickets (customer_id)',
  ];
  return [
    Object.entries(tables).map(
      ([name, { rows, columns }]) =>
        `create table ${name} as select id, ${columns} from generate_series(1, ${rows}) as id`,
    ),
    Object.keys(tables).map((name) => `alter table ${name} add primary key (id)`),
    indexes.map((index) => `create index on ${index}`),
  ];
}

/** Each write is an order with four items. One in twenty is late, and lands on some day of the year before. */
export function orderWriter(sql: Sql, firstId: number): () => Promise<unknown> {
  let id = firstId;
  return () => {
    const daysBack = ++id % 20 === 0 ? id % 365 : 0;
    return sql`
      with placed as (insert into orders
        values (${id}, ${1 + (id % 1000)}, 'processing', timestamp '2025-12-31 12:00' - ${daysBack} * interval '1 day', 99.5, 4.5))
      insert into order_items select ${id}::int * 4 + n, ${id}, 1 + n, 2, 24.75 from generate_series(1, 4) n`;
  };
}
