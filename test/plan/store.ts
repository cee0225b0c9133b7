/** A small store with null and dangling references, customers who never bought, and repeated amounts. */
export const STORE = `
create schema store;
create table store.customers (id int primary key, region text, email text, tenant_id int);
insert into store.customers
select i, (array['EMEA', 'AMER', 'APAC', null])[1 + i % 4], 'c' || i || '@' || (array['a.test', 'b.test'])[1 + i % 2], 1 + i % 3
from generate_series(1, 30) i;

create table store.assignments (login text, customer_id int);
insert into store.assignments values ('kim', 1), ('kim', 2), ('kim', 2), ('lee', 3);

create table store.products (id int primary key, name text, category text, unit_cost numeric);
insert into store.products
select i, 'Product ' || i, (array['books', 'toys', 'tools'])[1 + i % 3], i * 0.5 from generate_series(1, 12) i;

create table store.orders (id int primary key, customer_id int, ordered_at timestamptz);
insert into store.orders
select i, case when i % 53 = 0 then null when i % 59 = 0 then 99 else 1 + (i * 7) % least(26, 3 + i / 9) end,
  timestamptz '2023-01-01 00:00Z' + i * interval '57 hours'
from generate_series(1, 300) i;

create table store.order_items (id int primary key, order_id int, product_id int, quantity int, amount numeric);
insert into store.order_items
select row_number() over (), o, 1 + (o * n) % 12, n, (array[10, 10, 42.5, 99])[1 + (o + n) % 4]
from generate_series(1, 300) o, generate_series(1, 3) n where n <= o % 4;

create table store.budgets (month_start date, category text, amount numeric, primary key (month_start, category));
insert into store.budgets
select m, c, 200 + extract(month from m) from generate_series(timestamp '2024-01-01', '2024-12-01', '1 month') m,
  unnest(array['books', 'toys', 'garden']) c;

create table store.invoices (id int primary key, status text, total numeric);
insert into store.invoices select i, (array['open', 'paid'])[1 + i % 2], 100 + i % 3 from generate_series(1, 90) i;
create table store.invoice_orders (invoice_id int, order_id int, primary key (invoice_id, order_id));
insert into store.invoice_orders select i, 3 * i + n from generate_series(1, 88) i, generate_series(0, 4) n;
analyze store.customers, store.products, store.orders, store.order_items, store.budgets, store.invoices, store.invoice_orders;`;

export const ORDERS = 'store.orders o left join store.customers c on c.id = o.customer_id';
export const ITEMS = `store.order_items i left join store.orders o on o.id = i.order_id
  left join store.customers c on c.id = o.customer_id left join store.products p on p.id = i.product_id`;
