tables:
  invoices:
    webhook: stripe
    events:
      - invoice.created
      - invoice.updated
      - invoice.finalized
      - invoice.paid
      - invoice.payment_succeeded
      - invoice.payment_failed
      - invoice.marked_uncollectible
      - invoice.voided
      - invoice.deleted
    root: data.object
    key: id
    # An invoice only moves on through its statuses, and is often made, finalized and paid within one second.
    version:
      - _event_type = 'invoice.deleted'
      - case status when 'draft' then 0 when 'open' then 1 when 'uncollectible' then 2 else 3 end
      - event_at
      - amount_paid
      - -amount_remaining
    delete_when: _event_type = 'invoice.deleted'
    joins: { customers: customer_id, currencies: currency }
    discover: false
    columns:
      id: text
      number: text
      customer_id: { path: customer, type: text }
      status: text
      billing_reason: text
      currency: text
      total: bigint
      amount_paid: bigint
      amount_remaining: bigint
      created_at: { path: created, type: timestamptz }
      finalized_at: { path: status_transitions.finalized_at, type: timestamptz }
      paid_at: { path: status_transitions.paid_at, type: timestamptz }
      event_at: { path: $.created, type: timestamptz }
      lines: jsonb
      discounts: jsonb
    dimensions:
      minor_units: coalesce(currencies.minor_units, 100)
      is_issued: status in ('open', 'paid', 'uncollectible')
    measures:
      invoice_count:
        sql: count(*) filter (where is_issued)
        description: Invoices that are neither drafts nor void.
      invoiced:
        sql: sum(total / minor_units) filter (where is_issued)
        description: After discounts, and with taxes.
      paid:
        sql: sum(amount_paid / minor_units)
        description: Before refunds.
      outstanding: sum(amount_remaining / minor_units) filter (where status = 'open')

  # What a quantity of a price came to for one whole billing period. Subscriptions' events leave out a price's tiers and
  # its amounts in other currencies, so only invoices can tell those. A tiered item has several lines. API version
  # 2025-03-31 moved a line's price and origin.
  billed_prices:
    sql: |
      with items as (
        select coalesce(line #>> '{pricing,price_details,price}', line #>> '{price,id}') as price_id, invoices.currency,
          sum((line ->> 'quantity')::numeric) as quantity, sum((line ->> 'amount')::numeric) as amount
        from invoices, jsonb_array_elements(lines -> 'data') line,
          coalesce(nullif(line #> '{parent,subscription_item_details}', 'null'), line) origin
        where lines -> 'has_more' is distinct from 'true'
          and origin ->> 'subscription_item' is not null and origin -> 'proration' = 'false'
        group by 1, 2, invoices.id, origin ->> 'subscription_item'
      ), agreed as (
        select concat_ws(' ', price_id, currency, quantity) as purchase, min(amount) as amount
        -- A trial's invoice has the quantity, but no amount.
        from items where amount > 0
        group by 1 having min(amount) = max(amount)
      )
      select jsonb_object_agg(purchase, amount) as by_purchase from agreed

  # A coupon can be limited to certain products, which its events leave out. An invoice shows which prices it passed over.
  undiscounted_prices:
    sql: |
      select jsonb_object_agg(concat_ws(' ', discount_id, price_id), true) as by_discount
      from (
        select discount_id, coalesce(line #>> '{pricing,price_details,price}', line #>> '{price,id}') as price_id
        from invoices, jsonb_array_elements_text(nullif(discounts, 'null')) discount_id, jsonb_array_elements(lines -> 'data') line,
          lateral (
            select coalesce(sum(amount), 0) as in_all, coalesce(sum(amount) filter (where discount = discount_id), 0) as by_it
            from jsonb_to_recordset(nullif(line -> 'discount_amounts', 'null')) as taken (discount text, amount numeric)
          ) taken_off
        where line -> 'discountable' = 'true' and (line ->> 'amount')::numeric > in_all
        group by 1, 2 having max(by_it) = 0
      ) passed_over

views:
  invoices:
    base: invoices
    time: finalized_at
    fields:
      number: invoices.number
      status: invoices.status
      billing_reason: invoices.billing_reason
      currency: invoices.currency
      created_at: invoices.created_at
      finalized_at: invoices.finalized_at
      paid_at: invoices.paid_at
      customer_id: invoices.customer_id
      customer: customers.name
      country: customers.country
      invoice_count: invoices.invoice_count
      invoiced: { sql: invoices.invoiced, format: currency, requires: [currency] }
      paid: { sql: invoices.paid, format: currency, requires: [currency] }
      outstanding: { sql: invoices.outstanding, format: currency, requires: [currency] }
