tables:
  # Each customer's MRR in each currency at the end of each month, or now in the present one, and how it got there.
  customer_months:
    sql: |
      with valued as materialized (select id, since, until, was_seen_created, customer_id, currency, mrr from subscription_values),
      totals as (
        select customer_id, currency, month::date, coalesce(sum(mrr), 0) as mrr, count(*) - count(mrr) as unpriced,
          bool_or(not was_seen_created and first_month = month and mrr > 0 and first_mrr is distinct from 0) as has_older
        from (
          select *, date_trunc('month', first_value(since) over own) as first_month, first_value(mrr) over own as first_mrr
          from valued window own as (partition by id order by since)
        ) spans, generate_series(date_trunc('month', since), least(until, now()), interval '1 month') month,
          least(month + interval '1 month' - interval '1 microsecond', now()) moment
        where since <= moment and moment < coalesce(until, 'infinity')
        group by 1, 2, 3
      ), compared as (
        select *, lag(mrr, 1, 0) over own as previous_mrr, lag(mrr, 12, 0) over own as year_ago_mrr,
          unpriced + lag(unpriced, 1, 0) over own = 0 as has_known_change,
          unpriced + lag(unpriced, 12, 0) over own = 0 as has_known_year,
          lag(unpriced, 1, 0) over own > 0 as was_unpriced,
          count(*) filter (where mrr > 0 or unpriced > 0) over (own rows between unbounded preceding and 1 preceding) > 0 as has_paid_before
        from totals window own as (partition by customer_id, currency order by month)
      )
      select customer_id, currency, month, trim_scale(mrr) as mrr, trim_scale(previous_mrr) as previous_mrr, unpriced,
        case when has_known_year then trim_scale(year_ago_mrr) end as year_ago_mrr,
        case
          when not has_known_change or has_older then 'unknown'
          when mrr = previous_mrr then 'none'
          when previous_mrr = 0 then case when has_paid_before then 'reactivation' else 'new' end
          when mrr = 0 then 'churn'
          when mrr > previous_mrr then 'expansion'
          else 'contraction'
        end as movement
      from compared where mrr > 0 or previous_mrr > 0 or year_ago_mrr > 0 or unpriced > 0 or was_unpriced
    period: { month: month }
    joins: { customers: customer_id }
    dimensions:
      change: mrr - previous_mrr
      is_renewing: previous_mrr > 0 and movement <> 'unknown'
    measures:
      ending_mrr:
        sql: sum(mrr)
        last: month
        description: At the period's end, after lasting discounts, and without trials, metered use and unpriced subscriptions.
      starting_mrr: { sql: sum(previous_mrr), first: month }
      new_mrr: sum(change) filter (where movement = 'new')
      reactivation_mrr: sum(change) filter (where movement = 'reactivation')
      expansion_mrr: sum(change) filter (where movement = 'expansion')
      contraction_mrr: sum(change) filter (where movement = 'contraction')
      churned_mrr: sum(change) filter (where movement = 'churn')
      unknown_mrr:
        sql: sum(change) filter (where movement = 'unknown')
        description: The change for customers with a subscription that is unpriced, or older than the first event.
      subscribers: { sql: count(distinct customer_id) filter (where mrr > 0 or unpriced > 0), last: month }
      churned_subscribers: count(*) filter (where movement = 'churn')
      unpriced_count:
        sql: sum(unpriced)
        last: month
        description: Active subscriptions whose value the events cannot tell. MRR leaves them out.
      subscriber_churn_rate:
        sql: churned_subscribers / count(*) filter (where is_renewing)
        description: The share of a month's starting subscribers who left in it. Over several months, the monthly average.
      mrr_churn_rate:
        sql: -churned_mrr / sum(previous_mrr) filter (where is_renewing)
        description: The share of a month's starting MRR that left with them. Over several months, the monthly average.
      net_retention:
        sql: sum(mrr) filter (where is_renewing) / sum(previous_mrr) filter (where is_renewing)
        description: What a month's starting subscribers pay at its end, against its start. Over several months, the monthly average.
      yearly_net_retention:
        sql: sum(mrr) filter (where year_ago_mrr > 0) / sum(year_ago_mrr)
        last: month
        description: What the subscribers of 12 months before pay at the period's end, against what they paid then.

views:
  mrr:
    base: customer_months
    label: MRR
    description: Monthly recurring revenue and its movements. Starting MRR and all movements add up to MRR.
    time: month
    fields:
      month: customer_months.month
      currency: customer_months.currency
      movement: customer_months.movement
      customer_id: customer_months.customer_id
      customer: customers.name
      country: customers.country
      mrr: { sql: customer_months.ending_mrr, label: MRR, format: currency, requires: [currency] }
      arr: { sql: customer_months.ending_mrr * 12, label: ARR, format: currency, requires: [currency] }
      starting_mrr: { sql: customer_months.starting_mrr, label: Starting MRR, format: currency, requires: [currency] }
      new_mrr: { sql: customer_months.new_mrr, label: New MRR, format: currency, requires: [currency] }
      reactivation_mrr:
        { sql: customer_months.reactivation_mrr, label: Reactivation MRR, format: currency, requires: [currency] }
      expansion_mrr:
        { sql: customer_months.expansion_mrr, label: Expansion MRR, format: currency, requires: [currency] }
      contraction_mrr:
        { sql: customer_months.contraction_mrr, label: Contraction MRR, format: currency, requires: [currency] }
      churned_mrr: { sql: customer_months.churned_mrr, label: Churned MRR, format: currency, requires: [currency] }
      unknown_mrr: { sql: customer_months.unknown_mrr, label: Unknown MRR, format: currency, requires: [currency] }
      subscribers: customer_months.subscribers
      churned_subscribers: customer_months.churned_subscribers
      unpriced_count: customer_months.unpriced_count
      subscriber_churn_rate: { sql: customer_months.subscriber_churn_rate, format: percent }
      mrr_churn_rate:
        { sql: customer_months.mrr_churn_rate, label: MRR churn rate, format: percent, requires: [currency] }
      net_retention: { sql: customer_months.net_retention, format: percent, requires: [currency] }
      yearly_net_retention: { sql: customer_months.yearly_net_retention, format: percent, requires: [currency] }
