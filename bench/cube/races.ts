/** The same question for each, with one variable, `n`. A new value of it defeats both result caches. */
export interface Race {
  readonly ours: string;
  readonly theirs: string;
}

const paged = (ours: string, theirs: string): Race => ({
  ours: `query ($n: Int) { sales(limit: $n) { rows { ${ours} } } }`,
  theirs: `query ($n: Int) { cube(limit: $n) { ${theirs} } }`,
});

export const REPEATED = paged('country order_total', 'customers { country } orders { total }');
export const SMALL: Race = {
  ours: 'query ($n: Int) { sales(where: { customer_id: { eq: $n } }) { rows { status order_count order_total } } }',
  theirs:
    'query ($n: Float) { cube(where: { orders: { customer_id: { equals: $n } } }) { orders { status count total } } }',
};
export const ROLLED_UP = paged(
  'category created_at(grain: MONTH) units',
  'products { category } orders { created_at { month } } items { units }',
);
export const LARGE: Race = {
  ours: `query ($n: Int) { sales(where: { order_id: { gt: $n } }, limit: 50000) { rows { order_id status order_total } } }`,
  theirs: `query ($n: Float) { cube(where: { orders: { id: { gt: $n } } }, limit: 50000, orderBy: { orders: { id: asc } }) {
    orders { id status total } } }`,
};

const MONTHS = [{ dimension: 'orders.created_at', granularity: 'month' }];
export const SCANS: Record<string, Race & { readonly rest: object }> = {
  'Plain, over three tables': {
    ...paged(
      'category created_at(grain: MONTH) revenue',
      'products { category } orders { created_at { month } } items { revenue }',
    ),
    rest: { dimensions: ['products.category'], timeDimensions: MONTHS, measures: ['items.revenue'] },
  },
  'Fan-out': {
    ...paged('category shipping', 'products { category } orders { shipping }'),
    rest: { dimensions: ['products.category'], measures: ['orders.shipping'] },
  },
  'Two facts': {
    ...paged('country order_total ticket_minutes', 'accounts { country } purchases { total } tickets { minutes }'),
    rest: { dimensions: ['accounts.country'], measures: ['purchases.total', 'tickets.minutes'] },
  },
  'Distinct count': {
    ...paged('created_at(grain: MONTH) buyers', 'orders { created_at { month } buyers }'),
    rest: { timeDimensions: MONTHS, measures: ['orders.buyers'] },
  },
};
