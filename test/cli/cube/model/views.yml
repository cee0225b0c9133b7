views:
  - name: sales
    cubes:
      - { join_path: orders, includes: "*", excludes: [id, recent, so_far] }
      - { join_path: orders.users, includes: [email, domain, region, count], prefix: true, alias: buyer }
      - { join_path: orders.users.homes, includes: [city] }
      - { join_path: orders.LineItems, includes: [units, { name: listValue, alias: list_value }] }
      - { join_path: orders.LineItems.products, includes: [{ name: name, alias: product, title: Article }] }
    folders:
      - { name: Money, includes: [revenue, cents] }
    access_policy:
      - group: "*"
        member_level: { includes: [status, revenue] }
        row_level:
          filters: [{ member: status, operator: equals, values: [open] }]
      - group: manager
        row_level:
          filters:
            - or:
                - { member: buyer_region, operator: equals, values: ["{ securityContext.region }"] }
                - { member: status, operator: notEquals, values: [paid, open] }
      - group: support
        conditions: [{ if: "{ securityContext.trained }" }]
        member_level: { excludes: [amount, cents, buyer_email] }
        member_masking: { includes: [buyer_email] }

  - name: origins
    cubes:
      - { join_path: LineItems, includes: [units] }
      - { join_path: LineItems.products.countries, includes: [{ name: name, alias: made_in }] }
      - { join_path: LineItems.orders.users.countries, includes: [{ name: name, alias: sold_to }] }

  - name: people
    cubes:
      - { join_path: users, includes: [count, order_count, born, places] }
      - { join_path: users.orders, includes: [status, revenue] }

  - name: care
    cubes:
      - { join_path: tickets, includes: [effort] }
      - { join_path: tickets.users, includes: [region, count] }
