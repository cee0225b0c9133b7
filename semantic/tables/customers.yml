tables:
  customers:
    description: One row for each customer.
    key: id
    joins:
      countries: country_id
    materialize: table
    sql: |
      select id, first_name || ' ' || last_name as name, lower(first_name || '.' || last_name) || '@example.com' as email,
             ('{1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 4, 5, 5, 5, 6, 6, 7, 8, 8, 9, 9, 10}'::int[])[1 + roll % 22] as country_id,
             ('{Consumer, Consumer, Consumer, Club, Business}'::text[])[1 + roll / 100 % 5] as segment
      from unnest('{Ada, Ben, Chloe, Diego, Emma, Farid, Greta, Hugo, Ines, Jonas, Keiko, Liam, Maya, Noah, Olga, Pedro,
                    Rosa, Sam, Tara, Yuki}'::text[]) with ordinality as a (first_name, i),
           unnest('{Adams, Berg, Costa, Dubois, Evans, Fischer, Garcia, Haddad, Ito, Jensen, Khan, Lopez, Martin, Novak,
                    Okafor, Patel, Rossi, Silva, Tanaka, Weber}'::text[]) with ordinality as b (last_name, j),
           cast(1 + (i - 1) + 20 * ((i + j) % 20) as int) as id,
           abs(hashint4(id) / 2) as roll

  countries:
    key: id
    materialize: table
    sql: |
      select * from (values
        (1, 'United States', 'AMER'), (2, 'Canada', 'AMER'), (3, 'Brazil', 'AMER'),
        (4, 'Germany', 'EMEA'), (5, 'United Kingdom', 'EMEA'), (6, 'France', 'EMEA'), (7, 'Norway', 'EMEA'),
        (8, 'Japan', 'APAC'), (9, 'Australia', 'APAC'), (10, 'New Zealand', 'APAC')
      ) as country (id, name, region)

# An order leads to two countries: where the customer lives, and where the parcel goes.
# An alias gives the second role a name, so that no query has to guess which is meant.
aliases:
  ship_country: countries
