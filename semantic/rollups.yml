# A rollup stores partial sums. A query uses it only when that gives exactly the same answer, and `meta { rollup }` says so.

rollups:
  sales_by_month:
    view: sales
    dimensions: [region, country, category]
    time: { field: date, grain: month }
    measures: [revenue, units, margin]
