tables:
  # A deleted customer stays, so that their invoices keep a name.
  customers:
    sql: |
      select distinct on (id) id, state ->> 'name' as name, state ->> 'email' as email,
        state #>> '{address,country}' as country, to_timestamp((state ->> 'created')::bigint) as created_at,
        bool_or(is_deleted) over (partition by id) as is_deleted
      from object_versions where kind = 'customer'
      order by id, state ? 'created' desc, at desc
    key: id
    measures:
      customer_count: count(*)

views:
  customers:
    base: customers
    time: created_at
    fields:
      customer_id: customers.id
      name: customers.name
      email: customers.email
      country: customers.country
      created_at: customers.created_at
      is_deleted: customers.is_deleted
      customer_count: customers.customer_count
