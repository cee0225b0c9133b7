cubes:
  - name: countries
    sql_table: public.countries
    dimensions:
      - { name: code, sql: code, type: string, primary_key: true }
      - { name: name, sql: name, type: string }

  - name: users
    sql: SELECT * FROM users
    joins:
      - { name: countries, relationship: many_to_one, sql: "{CUBE}.country_code = {countries.code}" }
      - { name: orders, relationship: one_to_many, sql: "{CUBE.id} = {orders}.user_id" }
      - { name: homes, relationship: one_to_one, sql: "({id} = {homes}.user_id AND {homes}.kind = 'home')" }
    dimensions:
      - { name: id, sql: id, type: number, primary_key: true }
      - { name: email, sql: email, type: string, mask: { sql: "'***@' || split_part({CUBE}.email, '@', 2)" } }
      - { name: domain, sql: "substring({CUBE}.email from '@(\\\\w+)')", type: string }
      - { name: region, sql: region, type: string, title: Sales region }
      - { name: born, sql: born, type: time }
      - { name: order_count, sql: "{orders.count}", type: number, sub_query: true }
    measures:
      - { name: count, type: count }
    hierarchies:
      - { name: places, levels: [region, domain] }

  - name: homes
    sql_table: addresses
    public: false
    dimensions:
      - { name: key, sql: "{CUBE}.user_id || '-' || {CUBE}.kind", type: string, primary_key: true }
      - { name: city, sql: city, type: string }

  - name: orders
    sql: |
      SELECT * FROM orders -- the table, and not this cube
      WHERE status IS DISTINCT FROM 'test'
    joins:
      - { name: users, relationship: many_to_one, sql: "{users.id} = {CUBE}.user_id" }
      - { name: LineItems, relationship: one_to_many, sql: "{CUBE}.id = {LineItems}.order_id" }
    dimensions:
      - { name: id, sql: id, type: number, primary_key: true }
      - { name: status, sql: status, type: string }
      - { name: amount, sql: "{CUBE}.amount / 100.0", type: number }
      - { name: created_at, sql: created_at, type: time }
      - name: size
        type: string
        case:
          when: [{ sql: "{amount} > 15", label: "Bo''s size" }]
          else: { label: { sql: "{CUBE}.status" } }
    segments:
      - { name: paid, sql: "{CUBE}.status = 'paid'" }
    measures:
      - { name: count, type: count }
      - { name: cents, sql: amount, type: sum }
      - { name: revenue, sql: "{amount}", type: sum, format: currency, description: In dollars. }
      - name: european
        sql: "{amount}"
        type: sum
        filters: [{ sql: "{users.region} = 'EU' OR {users.region} IS NULL" }, { sql: "{paid}" }]
      - { name: buyers, sql: user_id, type: count_distinct }
      - { name: average, sql: "{revenue} / NULLIF({count}, 0)", type: number }
      - { name: latest, sql: "MAX({created_at})", type: time }
      - { name: recent, sql: "{amount}", type: sum, rolling_window: { trailing: 3 day } }
      - { name: so_far, type: count, rolling_window: { trailing: unbounded } }
      - { name: this_month, type: count, rolling_window: { type: to_date, granularity: month } }
      - { name: recent_each, sql: "{recent} / {so_far}", type: number }
    pre_aggregations:
      - name: daily
        measures: [count, CUBE.revenue]
        dimensions: [status, users.region]
        time_dimension: created_at
        granularity: day
        refresh_key: { every: 10 minute }

  - name: paid_orders
    extends: orders
    sql: SELECT * FROM {orders.sql()} AS o WHERE status = 'paid'
    measures:
      - { name: count, sql: user_id, type: count_distinct }

  - name: LineItems
    sqlTable: public.items
    joins:
      - { name: orders, relationship: belongsTo, sql: "{CUBE}.order_id = {orders}.id" }
      - { name: products, relationship: belongsTo, sql: "{CUBE}.product_id = {products}.id AND {CUBE}.quantity < 5" }
    dimensions:
      - { name: orderId, sql: order_id, type: number, primaryKey: true }
      - { name: line, sql: line, type: number, primaryKey: true }
    measures:
      - { name: listValue, sql: "{CUBE}.quantity * {products.price}", type: sum }
      - { name: units, sql: quantity, type: sum }

  - name: products
    sql_table: public.products
    joins:
      - { name: countries, relationship: many_to_one, sql: "{CUBE}.country_code = {countries}.code" }
    dimensions:
      - { name: id, sql: id, type: number, primary_key: true }
      - { name: name, sql: name, type: string }
      - { name: price, sql: price, type: number }

  - name: tickets
    sql_table: public.tickets
    joins:
      - { name: users, relationship: many_to_one, sql: "{CUBE}.user_id = {users}.id" }
    dimensions:
      - { name: id, sql: id, type: number, primary_key: true }
      - { name: minutes, sql: minutes, type: number }
    measures:
      - { name: effort, sql: minutes, type: sum }
    access_policy:
      - group: support
        row_level:
          filters: [{ member: minutes, operator: lte, values: [20] }]
