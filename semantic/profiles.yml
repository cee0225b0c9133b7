# A token names the caller's profiles, and a profile says what they may see. Try one:
#
#   baseview token --profile regional_manager --claim regions=EMEA

profiles:
  analyst:
    description: Sees all of the shop, but none of the admin's pages.
    views: [sales, returns]

  regional_manager:
    description: Sees the customers of the regions in their token, and no costs.
    views: [sales, returns]
    rows:
      # Hiding a customer also hides their orders, items and returns.
      customers: countries.region = any(claims.regions)
      # These are made from `customers` by SQL, and so could hold a copy of what is hidden. `true` confirms that they do not.
      orders: true
      order_items: true
      returns: true
    # This hides `margin` too, which is computed from it.
    hide: [products.unit_cost]
    mask:
      customers.email: "left(email, 1) || '***@' || split_part(email, '@', 2)"
