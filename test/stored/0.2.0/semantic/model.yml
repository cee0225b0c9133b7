webhooks:
  shop: { provider: token, secret_env: SHOP_TOKEN, event_id: event }

tables:
  orders:
    webhook: shop
    key: id
    version: at
    delete_when: status = 'void'
    history: true
    columns: { id: bigint, customer: bigint, at: timestamptz, status: text }
    joins: { customers: customer }
    measures: { order_count: count(*) }
  orders__lines:
    measures: { revenue: sum(price) }
  customers:
    load: { file: customers.csv }
    key: id
    history: true
    snapshot: monthly
  spending:
    sql: select customer, count(*) as orders from orders group by 1
    key: customer
    materialize: table

views:
  sales:
    base: orders
    fields:
      name: customers.name
      at: orders.at
      order_count: orders.order_count
      revenue: orders__lines.revenue

rollups:
  daily: { view: sales, time: { field: at, grain: day }, measures: [order_count] }
