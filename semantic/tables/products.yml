tables:
  products:
    description: One row for each product.
    key: id
    materialize: table
    sql: |
      select * from (values
        (1, 'Two-person tent', 'Camping', 289.00, 168.00),
        (2, 'Down sleeping bag', 'Camping', 219.00, 121.00),
        (3, 'Sleeping mat', 'Camping', 79.00, 36.50),
        (4, 'Gas stove', 'Camping', 54.00, 27.00),
        (5, 'Rain jacket', 'Clothing', 169.00, 64.00),
        (6, 'Fleece', 'Clothing', 89.00, 31.00),
        (7, 'Merino shirt', 'Clothing', 65.00, 26.00),
        (8, 'Hiking trousers', 'Clothing', 95.00, 37.00),
        (9, 'Hiking boots', 'Footwear', 185.00, 98.00),
        (10, 'Trail shoes', 'Footwear', 129.00, 66.00),
        (11, 'Sandals', 'Footwear', 59.00, 25.00),
        (12, 'Trekking pack', 'Packs', 199.00, 96.00),
        (13, 'Day pack', 'Packs', 75.00, 32.00),
        (14, 'Climbing rope', 'Climbing', 175.00, 112.00),
        (15, 'Harness', 'Climbing', 69.00, 41.00),
        (16, 'Helmet', 'Climbing', 72.00, 39.00),
        (17, 'Head torch', 'Accessories', 45.00, 17.50),
        (18, 'Water filter', 'Accessories', 39.00, 16.00),
        (19, 'Trekking poles', 'Accessories', 85.00, 38.00),
        (20, 'Steel bottle', 'Accessories', 24.00, 7.20)
      ) as product (id, name, category, price, unit_cost)
