# Saved queries are starting points in the studio and examples for agents. `baseview check` fails if one can no longer be asked.

queries:
  best_products:
    description: The five with the most revenue, and the rest.
    view: sales
    fields: [product, revenue, buyers]
    keep: [{ field: product, top: { by: revenue, count: 5 }, other: Other }]
    order_by: { field: revenue, direction: desc }

  revenue_by_region:
    description: Each of the last twelve months.
    view: sales
    fields: [{ name: date, grain: month }, region, revenue]
    where: { date: { during: last 12 months } }
