create table countries (code text primary key, name text);
create table users (id int primary key, email text, region text, country_code text, born text);
create table addresses (user_id int, kind text, city text);
create table products (id int primary key, name text, price numeric, country_code text);
create table orders (id int primary key, user_id int, status text, amount int, created_at timestamp);
create table items (order_id int, line int, product_id int, quantity int);
create table tickets (id int primary key, user_id int, minutes int);
insert into countries values ('de', 'Germany'), ('us', 'United States');
insert into users values (1, 'ann@a.example', 'EU', 'de', '1990-03-01'), (2, 'bo@b.example', 'US', 'us', '1985-07-09'),
  (3, 'cy@a.example', null, null, null), (4, 'di@b.example', 'EU', 'de', '1990-11-30');
insert into addresses values (1, 'home', 'Bonn'), (1, 'work', 'Köln'), (2, 'work', 'Reno');
insert into products values (1, 'Pen', 2.5, 'us'), (2, 'Ink', 7, 'de'), (3, 'Pad', 4, null);
insert into orders values (1, 1, 'paid', 1000, '2024-01-30 09:00'), (2, 1, 'open', 2050, '2024-02-01 23:00'),
  (3, 2, 'paid', 4000, '2024-02-02 08:00'), (4, null, null, 800, '2024-02-03 12:00'), (5, 3, 'paid', 300, '2024-02-06 12:00'),
  (6, 2, 'test', 9900, '2024-02-06 13:00');
insert into items values (1, 1, 1, 2), (1, 2, 2, 1), (2, 1, 1, 5), (3, 1, 2, 3), (3, 2, 2, 1), (5, 1, null, 1);
insert into tickets values (1, 1, 10), (2, 4, 20), (3, 4, 40);
