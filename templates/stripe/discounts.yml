tables:
  coupons:
    webhook: stripe
    events: [coupon.created, coupon.updated, coupon.deleted]
    root: data.object
    # A deleted coupon's id can be used again for other terms.
    key: [id, created]
    # Its terms never change, so any event will do.
    discover: false
    columns:
      id: text
      created: timestamptz
      terms: { path: $.data.object, type: jsonb }

  discount_events:
    webhook: stripe
    events: [customer.discount.created, customer.discount.updated, customer.discount.deleted]
    discover: false
    columns:
      at: { path: created, type: timestamptz }
      discount: { path: data.object, type: jsonb }

  # Before API version 2025-03-31 a subscription holds its discount, and before 2025-09-30 a discount holds its coupon.
  # Since then each gives only an id. `duration` is null if no event has brought the coupon. A discount that is switched to
  # another coupon can keep its id, and then has a row for each start.
  discounts:
    sql: |
      with seen as (
        select discount, at, case when _event_type like '%.deleted' then at end as deleted_at from discount_events
        union all
        select discount, at, null from object_events where jsonb_typeof(discount) = 'object'
      ), newest as (
        select distinct on (discount ->> 'id', discount ->> 'start') discount, to_timestamp((discount ->> 'start')::bigint) as started_at,
          coalesce(discount #> '{source,coupon}', discount -> 'coupon') as coupon,
          min(deleted_at) over (partition by discount ->> 'id') as deleted_at
        from seen order by discount ->> 'id', discount ->> 'start', at desc
      )
      select discount ->> 'id' as id, started_at,
        least(to_timestamp((discount ->> 'end')::bigint), deleted_at) as ended_at,
        case when num_nonnulls(discount ->> 'subscription', discount ->> 'subscription_item', discount ->> 'invoice',
          discount ->> 'invoice_item', discount ->> 'checkout_session') = 0 then discount ->> 'customer' end as whole_customer_id,
        terms ->> 'duration' as duration, (terms ->> 'percent_off')::numeric as percent_off,
        (terms ->> 'amount_off')::numeric as amount_off, terms ->> 'currency' as currency
      from newest, lateral (
        select case when jsonb_typeof(coupon) = 'object' then coupon else (
          select terms from coupons where id = coupon #>> '{}' order by created > started_at, created desc limit 1
        ) end as terms
      ) found

  # One row of maps. Postgres cannot foresee the sizes of these tables, and might join them by comparing every pair of rows.
  discount_lookup:
    sql: |
      with known as (select id, whole_customer_id, to_jsonb(discounts) as terms from discounts)
      select (
        select jsonb_object_agg(id, list) from (select id, jsonb_agg(terms) as list from known group by 1) lists
      ) as by_id, (
        select jsonb_object_agg(whole_customer_id, list)
        from (select whole_customer_id, jsonb_agg(terms) as list from known where whole_customer_id is not null group by 1) lists
      ) as by_customer
