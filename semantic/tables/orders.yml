# A shop that sells outdoor gear. Read this file first, then views.yml.
#
# The example makes up its rows with `sql:`, so it needs no database of yours. For a table that you already have,
# write `from: schema.table` in place of `materialize` and `sql`.

tables:
  orders:
    description: One row for each order.
    key: id
    # A join leads from a child to its parent. It names the parent, and this table's column that holds the parent's key.
    joins:
      customers: customer_id
      ship_country: ship_country_id
    # Every column is already a dimension. Measures are Postgres aggregates.
    measures:
      order_count: { sql: count(*), label: Orders }
      buyers: { sql: count(distinct customer_id), description: Customers who placed an order. }
      shipping:
        sql: sum(shipping_fee)
        format: currency
        description: Shipping fees. An order's fee counts once in a group, however many of its items are in it.
    tests:
      - accepted_values: { column: status, values: [shipped, delivered, cancelled] }
    materialize: table
    # Hashes stand in for random numbers, so every machine makes the same orders.
    sql: |
      with days as (
        select first_day + n as day
        from cast(date_trunc('year', current_date - 60) - interval '2 years' as date) as first_day,
             generate_series(0, current_date - first_day) as n
      ), rolls as (
        select id, day, abs(hashint4(id) / 2) as roll
        from days,
             -- Trade grows each year, and peaks in early summer and before Christmas.
             generate_series(1, round(
               least(0.2 + (day - date '2022-01-01') / 700.0, 12)
               * ('{0.7, 0.7, 0.9, 1, 1.2, 1.3, 1.2, 1, 0.9, 0.9, 1.3, 1.5}'::numeric[])[extract(month from day)]
               + abs(hashtext(day::text) % 100) / 100.0 - 0.5
             )::int) as n,
             cast((day - date '2020-01-01') * 100 + n as int) as id
      )
      select rolls.id, customers.id as customer_id,
             case when roll / 1000 % 10 = 0 then 1 + roll / 10000 % 10 else customers.country_id end as ship_country_id,
             (day + time '07:00' + roll / 7 % 900 * interval '1 minute') at time zone 'UTC' as ordered_at,
             ('{Web, Web, Web, App, App, Marketplace}'::text[])[1 + roll / 11 % 6] as channel,
             case when roll / 13 % 30 = 0 then 'cancelled' when day > current_date - 4 then 'shipped' else 'delivered' end as status,
             ('{0, 0, 4.90, 4.90, 12.50}'::numeric(6, 2)[])[1 + roll / 17 % 5] as shipping_fee
      from rolls join customers on customers.id = 1 + floor(400 * (roll % 1000 / 1000.0) ^ 1.4)::int

  order_items:
    description: One row for each product in an order.
    key: id
    joins:
      orders: order_id
      products: product_id
    # A formula can use a parent's fields.
    dimensions:
      amount: quantity * unit_price
      cost: quantity * products.unit_cost
    measures:
      revenue: { sql: sum(amount), format: currency, description: What customers paid for goods. }
      units: { sql: sum(quantity), label: Units sold }
      margin:
        sql: (revenue - sum(cost)) / revenue
        format: percent
        description: The share of revenue left after the cost of goods.
    materialize: table
    sql: |
      select orders.id * 10 + line as id, orders.id as order_id, products.id as product_id,
             ('{1, 1, 1, 1, 2, 2, 3}'::int[])[1 + roll / 100 % 7] as quantity,
             round(products.price * case when roll / 1000 % 6 = 0 then 0.85 else 1 end, 2) as unit_price
      from orders
      cross join generate_series(1, 1 + abs(hashint4(-orders.id) % 3)) as line
      cross join abs(hashint4(orders.id * 10 + line) / 2) as roll
      join products on products.id = 1 + roll % 20

  returns:
    description: One row for each item that was sent back.
    key: id
    joins:
      order_items: order_item_id
    measures:
      return_count: { sql: count(*), label: Returns }
      refunded: { sql: sum(refund), format: currency, description: What was paid back for returned goods. }
    materialize: table
    sql: |
      select order_items.id, order_items.id as order_item_id, returned_at, unit_price as refund,
             ('{Wrong size, Wrong size, Changed mind, Damaged, Not as described}'::text[])[1 + roll / 100 % 5] as reason
      from order_items
      join orders on orders.id = order_items.order_id
      cross join abs(hashint4(-order_items.id) / 2) as roll
      cross join lateral (select ordered_at + (5 + roll / 7 % 20) * interval '1 day' as returned_at) as sent_back
      where roll % 100 < 7 and status = 'delivered' and returned_at < current_date

# While the server runs, this adds each new day's orders.
selectors:
  nightly: { select: [orders+], schedule: "5 0 * * *" }
