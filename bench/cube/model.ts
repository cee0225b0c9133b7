type Members = Record<string, string>;

interface Cube {
  readonly table: string;
  /** For each cube joined to, the relationship and the two columns. */
  readonly joins?: Record<string, readonly ['many_to_one' | 'one_to_many', string, string]>;
  /** Each as `type` for a column of that name, or `type: sql`. */
  readonly dimensions?: Members;
  readonly measures?: Members;
  readonly more?: string;
}

function members(written: Members = {}): string {
  const member = ([name, definition]: [string, string]): string => {
    const [type, sql = type === 'count' ? undefined : name] = definition.split(': ');
    const key = name === 'id' ? ', primary_key: true, public: true' : '';
    return `${name}: { type: '${type}'${sql ? `, sql: \`${sql}\`` : ''}${key} }`;
  };
  return `{ ${Object.entries(written).map(member).join(', ')} }`;
}

/** One cube, in Cube's JavaScript model language. */
export function cube(name: string, { table, joins = {}, dimensions, measures, more = '' }: Cube): string {
  const links = Object.entries(joins).map(
    ([other, [relationship, own, theirs]]) =>
      `${other}: { relationship: '${relationship}', sql: \`\${CUBE}.${own} = \${${other}}.${theirs}\` }`,
  );
  return `cube('${name}', { sql_table: 'public.${table}', joins: { ${links.join(', ')} },
    dimensions: ${members({ id: 'number', ...dimensions })}, measures: ${members(measures)}, ${more} });\n`;
}

const ROLLUP = `pre_aggregations: { monthly: { external: false, measures: [CUBE.units], dimensions: [products.category],
  time_dimension: orders.created_at, granularity: 'month' } }`;

/** The star schema. Two facts need cubes of their own, joined from the customer's side, for Cube's answer to be right. */
export const CUBE_STAR = [
  cube('customers', { table: 'customers', dimensions: { country: 'string', segment: 'string' } }),
  cube('products', { table: 'products', dimensions: { category: 'string' } }),
  cube('orders', {
    table: 'orders',
    joins: { customers: ['many_to_one', 'customer_id', 'id'], items: ['one_to_many', 'id', 'order_id'] },
    dimensions: { customer_id: 'number', status: 'string', created_at: 'time' },
    measures: { count: 'count', total: 'sum', shipping: 'sum', buyers: 'count_distinct: customer_id' },
  }),
  cube('items', {
    table: 'order_items',
    joins: { orders: ['many_to_one', 'order_id', 'id'], products: ['many_to_one', 'product_id', 'id'] },
    measures: { revenue: 'sum: amount', units: 'sum: quantity' },
    more: ROLLUP,
  }),
  cube('accounts', {
    table: 'customers',
    joins: { purchases: ['one_to_many', 'id', 'customer_id'], tickets: ['one_to_many', 'id', 'customer_id'] },
    dimensions: { country: 'string' },
  }),
  cube('purchases', { table: 'orders', measures: { total: 'sum' } }),
  cube('tickets', { table: 'tickets', measures: { minutes: 'sum' } }),
].join('');

/** The twin of one of the large model's tables. */
export function largeModelCube(n: number, parent: number | undefined): string {
  const texts = Object.fromEntries(['name', 'status', 'note', 'code'].map((name) => [name, 'string']));
  const numbers = Object.fromEntries(['parent_id', 'amount', 'quantity', 'rank'].map((name) => [name, 'number']));
  const total = `amount * quantity + ${n}`;
  return cube(`t${n}`, {
    table: `t${n}`,
    joins: parent === undefined ? {} : { [`t${parent}`]: ['many_to_one', 'parent_id', 'id'] },
    dimensions: {
      ...texts,
      ...numbers,
      created_at: 'time',
      total: `number: ${total}`,
      label: `string: name || ' ${n}'`,
    },
    measures: { n: 'count', revenue: `sum: ${total}`, average: `number: \${revenue} / \${n}` },
  });
}
