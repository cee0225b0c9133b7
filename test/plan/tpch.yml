tables:
  region: { from: tpch.region }
  nation:
    from: tpch.nation
    joins: { region: n_regionkey }
  supplier:
    from: tpch.supplier
    joins: { nation: s_nationkey }
  part: { from: tpch.part }
  customer:
    from: tpch.customer
    joins: { nation: c_nationkey }
    dimensions:
      plain_orders: { measure: orders.plain_orders }
    measures:
      customers: count(*)
  orders:
    from: tpch.orders
    joins: { customer: o_custkey }
    measures:
      plain_orders: count(*) filter (where o_comment not like '%special%requests%')
  lineitem:
    from: tpch.lineitem
    joins: { orders: l_orderkey, part: l_partkey, supplier: l_suppkey }
    dimensions:
      net: l_extendedprice * (1 - l_discount)
      is_local: supplier.s_nationkey = customer.c_nationkey
      is_late: l_shipdate < l_commitdate and l_commitdate < l_receiptdate
    measures:
      lines: count(*)
      quantity: sum(l_quantity)
      gross: sum(l_extendedprice)
      revenue: sum(net)
      charged: sum(net * (1 + l_tax))
      discounted: sum(l_extendedprice * l_discount)
      mean_quantity: avg(l_quantity)
      mean_price: avg(l_extendedprice)
      mean_discount: avg(l_discount)

views:
  trade:
    base: [lineitem, customer]
    fields:
      flag: lineitem.l_returnflag
      status: lineitem.l_linestatus
      shipped: lineitem.l_shipdate
      received: lineitem.l_receiptdate
      mode: lineitem.l_shipmode
      instruction: lineitem.l_shipinstruct
      discount: lineitem.l_discount
      units: lineitem.l_quantity
      is_local: lineitem.is_local
      is_late: lineitem.is_late
      order_key: orders.o_orderkey
      ordered: orders.o_orderdate
      priority: orders.o_orderpriority
      ship_priority: orders.o_shippriority
      customer_key: customer.c_custkey
      customer: customer.c_name
      balance: customer.c_acctbal
      segment: customer.c_mktsegment
      plain_orders: customer.plain_orders
      customer_nation: customer.nation.n_name
      supplier_nation: supplier.nation.n_name
      supplier_region: supplier.nation.region.r_name
      brand: part.p_brand
      container: part.p_container
      size: part.p_size
      type: part.p_type
      customers: customer.customers
      lines: lineitem.lines
      quantity: lineitem.quantity
      gross: lineitem.gross
      revenue: lineitem.revenue
      charged: lineitem.charged
      discounted: lineitem.discounted
      mean_quantity: lineitem.mean_quantity
      mean_price: lineitem.mean_price
      mean_discount: lineitem.mean_discount
