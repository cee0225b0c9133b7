import { bindModel } from '../../src/bind/bind.ts';
import { parseModel } from '../../src/model/load.ts';
import { formatProblems } from '../../src/model/problems.ts';

export const SHOP = `
  create domain cents as integer;
  create type mood as enum ('glad', 'sad');
  create table countries (id int primary key, name text, region varchar(10));
  create table customers (id int primary key, name text, email text, country_id int, mood mood, "signUp" date);
  create table products (id int primary key, code text unique, name text, cost cents, weight real);
  create table orders (id int primary key, customer_id int, country_id int, status text, at timestamptz, fee numeric);
  create table items (id int primary key, order_id int, product_id int, quantity int, price numeric);
  create table assignments (login text, customer_id int);`;

export const TABLES = `tables:
  countries: { from: countries }
  customers: { from: customers, joins: { countries: country_id }, measures: { n: count(*) } }
  products: { from: products, has_many: [items] }
  orders: { from: orders, joins: { customers: customer_id }, measures: { n: count(*) } }
  items: { from: items, joins: { orders: order_id, products: product_id }, measures: { revenue: sum(quantity * price) } }
`;

/** The generation, and its problems as `check` prints them. */
export async function bind(database, ...texts) {
  const loaded = parseModel(texts.map((text, index) => ({ path: `${'abc'[index]}.yml`, text })));
  const { generation, problems } = await bindModel(loaded.model, database);
  const all = [...loaded.problems, ...problems];
  return { ...generation, problems: all, report: formatProblems(loaded.model, all) };
}

export function show(template) {
  const hole = ({ kind, path, name, claim, call }) => {
    if (call) return `${call.home}:${call.name}(${show(call.arguments)})`;
    if (claim) return `$${claim.path.join('/')}:${claim.type.sql}${claim.list ? '[]' : ''}`;
    return kind === 'field' ? [...path, name].join('.') : `${kind} ${name}`;
  };
  return template.map((part) => (typeof part === 'string' ? part : `<${hole(part)}>`)).join('');
}
