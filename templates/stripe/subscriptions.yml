tables:
  # A subscription from one change to the next: an event of its own, or the start or end of a discount.
  subscription_spans:
    sql: |
      with versions as (
        select id, at, lead(at) over (partition by id order by at) as next_at, was_seen_created, customer_id, status, items, state,
          coalesce(currency, items #>> '{data,0,price,currency}') as currency,
          case when discounts -> 0 is not null then discounts else coalesce(jsonb_path_query_array(discount, '$.id'), '[]') end as own_ids,
          (select by_customer from discount_lookup) -> customer_id as of_customer
        from object_versions where kind = 'subscription'
      )
      select id, since, lead(since) over (partition by id order by since) as until, max(at) over (partition by id) as last_event_at,
        was_seen_created, customer_id, status, currency, items, state,
        -- A customer's own discount, the newest if there were several, applies to the subscriptions that have none.
        case when own_ids <> '[]' then own_ids else (
          select jsonb_build_array(id) from jsonb_to_recordset(of_customer) as d (id text, started_at timestamptz)
          where started_at <= since order by started_at desc limit 1
        ) end as discount_ids
      from versions, lateral (
        select at as since
        union
        select unnest(array[started_at, ended_at])
        from jsonb_array_elements_text(own_ids || jsonb_path_query_array(items, '$.data[*].discounts[*]')) listed,
          jsonb_to_recordset((select by_id from discount_lookup) -> listed) as d (started_at timestamptz, ended_at timestamptz)
        union
        select unnest(array[started_at, ended_at]) from jsonb_to_recordset(of_customer) as d (started_at timestamptz, ended_at timestamptz)
      ) changes
      where since >= at and since < coalesce(next_at, 'infinity')

  # The monthly value of each span, or null if the events cannot tell it.
  subscription_values:
    sql: |
      select s.*, round(case when status not in ('active', 'past_due') then 0 when items -> 'has_more' is distinct from 'true' then (
        -- The items, and a last row for the discounts on the whole subscription.
        with parts as (
          select false as is_whole, nullif(item -> 'discounts', 'null') as discount_ids, price ->> 'id' as price_id,
            case price #>> '{recurring,interval}' when 'day' then 365 when 'week' then 52 when 'month' then 12 when 'year' then 1 end
              / (price #>> '{recurring,interval_count}')::numeric(40, 20) as bills_a_year,
            case
              when price ->> 'currency' <> s.currency or (price ->> 'billing_scheme' = 'tiered' and price -> 'tiers' -> 0 is null)
                then ((select by_purchase from billed_prices) ->> concat_ws(' ', price ->> 'id', s.currency, quantity))::numeric
              when price ->> 'billing_scheme' = 'tiered' then (
                select sum(units * coalesce(coalesce(tier ->> 'unit_amount_decimal', tier ->> 'unit_amount')::numeric, 0)
                  + coalesce(coalesce(tier ->> 'flat_amount_decimal', tier ->> 'flat_amount')::numeric, 0))
                from (
                  select tier, (tier ->> 'up_to')::numeric as top, lag((tier ->> 'up_to')::numeric) over (order by place) as bottom
                  from jsonb_array_elements(price -> 'tiers') with ordinality as listed (tier, place)
                ) tiers, lateral (
                  select case when price ->> 'tiers_mode' = 'graduated' then least(quantity, top) - coalesce(bottom, 0)
                    when quantity <= coalesce(top, quantity) then quantity end as units
                ) counted
                where units is not null and quantity > coalesce(bottom, -1))
              else coalesce(price ->> 'unit_amount_decimal', price ->> 'unit_amount')::numeric
                * case price #>> '{transform_quantity,round}' when 'up' then ceil(packages) when 'down' then floor(packages) else quantity end
            end as amount
          from jsonb_array_elements(s.items -> 'data') item, lateral (
            select item -> 'price' as price, (item ->> 'quantity')::numeric as quantity,
              (item ->> 'quantity')::numeric / (item #>> '{price,transform_quantity,divide_by}')::numeric as packages
            offset 0
          ) given
          where price #>> '{recurring,usage_type}' is distinct from 'metered' and item ->> 'current_trial' is null
          union all
          select true, s.discount_ids, null, null, null
        ),
        -- Discounts apply in turn, so an amount off shrinks with each percentage that follows it.
        discounted as (
          select * from parts, lateral (
            select array_agg(discount_id) as lasting_ids, coalesce(sum(amount_off * later_share), 0) as amount_off,
              case when bool_or(is_unknown) then null when min(kept) = 0 then 0 else coalesce(exp(sum(log_kept)), 1) end as share
            from (
              select discount_id, amount_off, kept, log_kept, exp(sum(log_kept) over (order by place desc) - log_kept) as later_share,
                coalesce(duration, '') not in ('forever', 'repeating') or (amount_off is not null and d.currency <> s.currency) as is_unknown
              from jsonb_array_elements_text(parts.discount_ids) with ordinality as listed (discount_id, place),
                -- The terms that had started last, or else the first.
                jsonb_to_record((
                  select terms from jsonb_array_elements((select by_id from discount_lookup) -> discount_id) terms,
                    cast(terms ->> 'started_at' as timestamptz) started_at
                  order by case when started_at <= s.since then started_at end desc nulls last, started_at limit 1
                )) as d (duration text, percent_off numeric, amount_off numeric, currency text, ended_at timestamptz),
                coalesce(1 - percent_off / 100, 1) kept, ln(nullif(kept, 0)::numeric(40, 30)) log_kept
              where duration is distinct from 'once' and s.since < coalesce(ended_at, 'infinity')
            ) steps
          ) terms
        ),
        -- An item may be outside the subscription's discounts. If it is outside only some, their shares of it are not known.
        totals as (
          select coalesce(sum(yearly) filter (where is_exempt is not true), 0) as value,
            coalesce(sum(yearly) filter (where is_exempt), 0) as exempt_value,
            bool_and(share is not null and (is_whole or amount * bills_a_year is not null) and is_partly_exempt is not true) as is_known,
            min(bills_a_year) as fewest_bills, max(bills_a_year) as most_bills, count(*) - 1 as item_count,
            min(share) filter (where is_whole) as share, min(amount_off) filter (where is_whole) as amount_off
          from discounted, lateral (
            select bills_a_year * greatest(amount * share - amount_off, 0) as yearly, bool_and(passes_over) as is_exempt,
              bool_or(passes_over) and not bool_and(passes_over) as is_partly_exempt
            from unnest((select lasting_ids from discounted where is_whole)) discount_id,
              coalesce((select by_discount from undiscounted_prices) ? concat_ws(' ', discount_id, price_id), false) passes_over
          ) item
        )
        select case
          when item_count = 0 then 0
          -- With items that are billed at different intervals, it is not known how often an amount is taken off.
          when is_known and (amount_off = 0 or fewest_bills = most_bills)
            then exempt_value + greatest(value * share - amount_off * most_bills, 0)
        end
        from totals
      ) end / 12 / coalesce(minor_units, 100), 10) as mrr
      from subscription_spans s left join currencies on code = currency

  subscriptions:
    sql: |
      select id, customer_id, status, currency, trim_scale(mrr) as mrr,
        items #>> '{data,0,price,id}' as price_id, items #>> '{data,0,price,product}' as product_id,
        (state ->> 'cancel_at_period_end')::boolean as cancel_at_period_end,
        to_timestamp((state ->> 'start_date')::bigint) as started_at,
        to_timestamp((state ->> 'trial_end')::bigint) as trial_ends_at,
        to_timestamp((state ->> 'ended_at')::bigint) as ended_at
      -- Stripe's clock may be ahead of this one.
      from subscription_values, greatest(now(), last_event_at) moment
      where since <= moment and moment < coalesce(until, 'infinity')
    key: id
    joins: { customers: customer_id }
    measures:
      subscription_count: count(*)
      active_count: count(*) filter (where status in ('active', 'past_due'))
      trial_count: count(*) filter (where status = 'trialing')
      unpriced_count:
        sql: count(*) filter (where mrr is null)
        description: Active subscriptions whose value the events cannot tell. MRR leaves them out.
      current_mrr:
        sql: sum(mrr)
        description: Monthly recurring revenue now, after lasting discounts, and without trials, metered use and unpriced subscriptions.

views:
  subscriptions:
    base: subscriptions
    description: Each subscription as it is now.
    time: started_at
    fields:
      subscription_id: subscriptions.id
      status: subscriptions.status
      currency: subscriptions.currency
      price_id: { sql: subscriptions.price_id, description: Of its first item. }
      product_id: { sql: subscriptions.product_id, description: Of its first item. }
      cancel_at_period_end: subscriptions.cancel_at_period_end
      is_unpriced: subscriptions.mrr is null
      started_at: subscriptions.started_at
      trial_ends_at: subscriptions.trial_ends_at
      ended_at: subscriptions.ended_at
      customer_id: subscriptions.customer_id
      customer: customers.name
      country: customers.country
      subscription_count: subscriptions.subscription_count
      active_count: subscriptions.active_count
      trial_count: subscriptions.trial_count
      unpriced_count: subscriptions.unpriced_count
      mrr: { sql: subscriptions.current_mrr, label: MRR, format: currency, requires: [currency] }
