tables:
  refund_events:
    webhook: stripe
    events: [refund.created, refund.updated, refund.failed, charge.refund.updated, charge.refunded]
    discover: false
    columns:
      at: { path: created, type: timestamptz }
      kind: { path: data.object.object, type: text }
      subject: { path: data.object, type: jsonb }

  # Before API version 2022-11-15 a charge lists its refunds. In most versions only the charge names the customer.
  refunds:
    sql: |
      with seen as (
        select at, subject as refund from refund_events where kind = 'refund'
        union all
        select at, jsonb_array_elements(subject #> '{refunds,data}') from refund_events where kind = 'charge'
      ), charges as (
        select subject ->> 'id' as id, max(subject ->> 'customer') as customer_id
        from refund_events where kind = 'charge' group by 1
      )
      select distinct on (refund ->> 'id') refund ->> 'id' as id, refund ->> 'status' as status, refund ->> 'reason' as reason,
        refund ->> 'currency' as currency, (refund ->> 'amount')::bigint as amount,
        to_timestamp((refund ->> 'created')::bigint) as created_at,
        coalesce(refund ->> 'customer', charges.customer_id) as customer_id
      from seen left join charges on charges.id = refund ->> 'charge'
      -- Within one second, a refund that has failed comes after the same one that seemed to succeed.
      order by refund ->> 'id', at desc,
        array_position('{failed,canceled,succeeded,pending,requires_action}', refund ->> 'status')
    key: id
    joins: { customers: customer_id, currencies: currency }
    measures:
      refund_count: count(*) filter (where status = 'succeeded')
      refunded:
        sql: sum(amount / coalesce(currencies.minor_units, 100)) filter (where status = 'succeeded')
        description: Refunds that have succeeded.

views:
  refunds:
    base: refunds
    time: created_at
    fields:
      refund_id: refunds.id
      status: refunds.status
      reason: refunds.reason
      currency: refunds.currency
      created_at: refunds.created_at
      customer_id: refunds.customer_id
      customer: customers.name
      country: customers.country
      refund_count: refunds.refund_count
      refunded: { sql: refunds.refunded, format: currency, requires: [currency] }
