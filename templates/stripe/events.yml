# Stripe's events, as they come. The other files make customers, subscriptions, MRR, invoices and refunds of them.
#
# Set STRIPE_WEBHOOK_SECRET to the signing secret of an endpoint that posts the events named in these files to
# /webhooks/stripe. Any API version from 2020-08-27 on will do. docs/stripe.md says what the numbers mean.

webhooks:
  stripe: { provider: stripe, secret_env: STRIPE_WEBHOOK_SECRET }

tables:
  # Every state that a customer or a subscription has been in.
  object_events:
    webhook: stripe
    events:
      - customer.created
      - customer.updated
      - customer.deleted
      - customer.subscription.created
      - customer.subscription.updated
      - customer.subscription.paused
      - customer.subscription.resumed
      - customer.subscription.deleted
    discover: false
    columns:
      id: { path: data.object.id, type: text }
      kind: { path: data.object.object, type: text }
      at: { path: created, type: timestamptz }
      customer_id: { path: data.object.customer, type: text }
      status: { path: data.object.status, type: text }
      currency: { path: data.object.currency, type: text }
      items: { path: data.object.items, type: jsonb }
      discounts: { path: data.object.discounts, type: jsonb }
      discount: { path: data.object.discount, type: jsonb }
      state: { path: data.object, type: jsonb }
      previous: { path: data.previous_attributes, type: jsonb }

  # Each object's last state in each second. Stripe's times have whole seconds and its events come in any order, but an
  # update lists the values that it replaced. So each event enters one state and leaves another, and the last state is the
  # one that was entered more often than it was left. If a second's updates undo each other, earlier seconds count too.
  object_versions:
    sql: |
      with moves as (
        select object_events.*, step, md5(concat(passed - '{items,plan,metadata}'::text[], passed #> '{items,data}')) as mark
        from object_events, lateral (
          values (1, state), (-1, case when _event_type not like '%.created' then state || coalesce(previous, '{}') end)
        ) ends (step, passed)
        where passed is not null
      ), counted as (
        select *, sum(step) over (partition by kind, id, mark, at) as in_second,
          sum(step) over (partition by kind, id, mark order by at) as so_far
        from moves
      )
      select distinct on (kind, id, at) kind, id, at, customer_id, status, currency, items, discounts, discount, state,
        _event_type like '%.deleted' as is_deleted, was_seen_created
      from (
        select *, bool_or(_event_type like '%.created') over (partition by kind, id) as was_seen_created,
          array_agg(previous - 'metadata') over (partition by kind, id order by at groups current row exclude current row) as replaced
        from counted where step > 0
      ) events
      order by kind, id, at,
        case when _event_type like '%.deleted' then 0 when _event_type like '%.created' then 2 else 1 end,
        in_second desc,
        -- Of a nested object, an update lists only the part that it replaced. No state has the mark that it left, so look for the part.
        (
          select count(*) from unnest(replaced) old
          where in_second > 0 and old <> '{}' and state @> old and coalesce(old -> 'discounts' = discounts, true)
            and coalesce(jsonb_array_length(old #> '{items,data}') = jsonb_array_length(items -> 'data'), true)
        ),
        so_far desc, _received_at desc

  # Stripe counts amounts in hundredths, except in these currencies. It keeps to hundredths for ISK and UGX.
  currencies:
    sql: |
      select code, 1::numeric as minor_units
      from unnest('{bif,clp,djf,gnf,jpy,kmf,krw,mga,pyg,rwf,vnd,vuv,xaf,xof,xpf}'::text[]) code
      union all
      select code, 1000 from unnest('{bhd,jod,kwd,omr,tnd}'::text[]) code
    key: code
