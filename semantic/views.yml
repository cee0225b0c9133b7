# A view is what callers query: a flat list of fields, drawn from any tables. Baseview works out the joins.

views:
  sales:
    description: Orders, what was in them, and what came back.
    # Each measure is computed over its own table's rows, and the results are then matched up.
    base: [order_items, orders, returns]
    filter: orders.status <> 'cancelled'
    time: date
    # The studio drills down these, from the coarsest to the finest.
    hierarchies:
      place: [region, country, customer]
      range: [category, product]
    fields:
      date:
        # Each base takes the first entry that it reaches: a refund is dated by its return, and a sale by its order.
        sql: [returns.returned_at, orders.ordered_at]
        description: When the order was placed or, for a refund, when the item came back.
      country: { sql: customers.countries.name, description: Where the customer lives. }
      region: customers.countries.region
      ship_country: { sql: ship_country.name, label: Shipped to }
      category: products.category
      product: products.name
      channel: orders.channel
      segment: customers.segment
      customer: customers.name
      email: customers.email
      order_id: { sql: orders.id, label: Order number }

      revenue: order_items.revenue
      margin: order_items.margin
      units: order_items.units
      order_count: orders.order_count
      buyers: orders.buyers
      shipping: orders.shipping
      refunded: returns.refunded
      average_order:
        sql: order_items.revenue / orders.order_count
        format: currency
        description: Revenue for each order.
      net_revenue:
        sql: order_items.revenue - returns.refunded
        format: currency
        description: Revenue less refunds.
      revenue_last_year: { sql: order_items.revenue, ago: 1 year, format: currency }

  returns:
    description: What was sent back, and why.
    base: returns
    time: date
    fields:
      date: returns.returned_at
      reason: returns.reason
      category: products.category
      product: products.name
      region: customers.countries.region
      return_count: returns.return_count
      refunded: returns.refunded
