import { join } from 'node:path';
import Stripe from 'stripe';
import { diff } from '../../src/cli/diff/diff.ts';
import { templateFiles } from '../../src/cli/init/write.ts';
import { comparableRows } from '../plan/comparable.ts';
import { createProject, docExamples, serve } from '../support/index.ts';

const STRIPE_WEBHOOK_SECRET = 'whsec_a-secret-for-the-template';
const files = Object.fromEntries((await templateFiles('stripe')).map(({ path, text }) => [`semantic/${path}`, text]));
const project = await createProject({ files, env: { STRIPE_WEBHOOK_SECRET } });
const server = await serve(project);

const seconds = (day) => Date.parse(day.length > 10 ? day : `${day}T12:00:00Z`) / 1000;
const events = [];
const emit = (day, type, object, previous_attributes) =>
  events.push({
    id: `evt_${events.length}`,
    object: 'event',
    type,
    created: seconds(day),
    data: { object, previous_attributes },
  });

function item(
  unit_amount,
  { quantity = 1, interval = 'month', interval_count = 1, usage_type = 'licensed', discounts = [], ...more } = {},
) {
  const recurring = { interval, interval_count, usage_type };
  const price = {
    id: `price_${unit_amount}`,
    product: 'prod_1',
    billing_scheme: 'per_unit',
    currency: 'usd',
    recurring,
    ...more,
  };
  return {
    id: `si_${price.id}`,
    quantity,
    discounts,
    price: { unit_amount, unit_amount_decimal: unit_amount && `${unit_amount}`, ...price },
  };
}
const list = (...data) => ({ object: 'list', has_more: false, data });

/** Starts a subscription, and gives a function that changes it as Stripe does, with the values that were replaced. */
function subscribe(day, customer, fields, type = 'created') {
  const id = `sub_${customer}_${events.length}`;
  const usual = {
    status: 'active',
    currency: 'usd',
    discounts: [],
    cancel_at_period_end: false,
    start_date: seconds(day),
  };
  let state = { id, object: 'subscription', customer, ...usual, ...fields };
  emit(day, `customer.subscription.${type}`, state);
  return function change(when, changes) {
    const previous = Object.fromEntries(Object.keys(changes).map((key) => [key, state[key] ?? null]));
    state = { ...state, ...changes };
    if (changes.status === 'canceled') emit(when, 'customer.subscription.deleted', state);
    else emit(when, 'customer.subscription.updated', state, previous);
    return change;
  };
}

function discount(id, day, fields) {
  const object = { id, object: 'discount', start: seconds(day), end: null, subscription: 'sub', ...fields };
  emit(day, 'customer.discount.created', object);
  return object;
}
const forever = (terms) => ({ object: 'coupon', duration: 'forever', percent_off: null, amount_off: null, ...terms });

function invoice(day, id, statuses, fields) {
  for (const status of statuses) {
    const type = { draft: 'created', open: 'finalized', void: 'voided' }[status] ?? status;
    const amount_paid = status === 'paid' ? fields.total : 0;
    const status_transitions = { finalized_at: status === 'draft' ? null : seconds(day) };
    const amounts = { amount_paid, amount_remaining: fields.total - amount_paid };
    emit(day, `invoice.${type}`, {
      id,
      object: 'invoice',
      status,
      currency: 'usd',
      created: seconds(day),
      status_transitions,
      lines: list(),
      ...amounts,
      ...fields,
    });
  }
}

// The story in US dollars, whose figures are worked out in the tests below.
const CANCELED = { status: 'canceled' };
subscribe('2023-01-10', 'ada', { status: 'incomplete', items: list(item(10000)) })('2023-01-10', { status: 'active' })(
  '2023-02-10',
  { items: list(item(10000, { quantity: 2 })) },
)('2023-02-10', { items: list(item(10000, { quantity: 3 })) })('2023-03-10', { status: 'unpaid' })('2023-03-10', {
  status: 'active',
})('2023-04-10', { items: list(item(10000, { quantity: 2 })) })('2023-04-10', { cancel_at_period_end: true });
subscribe('2023-01-20', 'bo', { items: list(item(60000, { interval: 'year' })) })('2023-03-05', CANCELED);
subscribe('2023-05-01', 'bo', { items: list(item(9000, { interval_count: 3 }), item(5, { usage_type: 'metered' })) });
subscribe('2023-01-25', 'cy', { status: 'trialing', items: list(item(4000)) })('2023-02-08', { status: 'active' })(
  '2023-04-08',
  { status: 'past_due' },
)('2023-05-08', { status: 'unpaid' });
// The older shape, in which a subscription holds its discount and coupon. No event says that the discount has ended.
const halfOff = {
  id: 'di_half',
  start: seconds('2023-01-15'),
  end: seconds('2023-03-15'),
  subscription: 'sub',
  coupon: { duration: 'repeating', percent_off: 50 },
};
subscribe('2023-01-15', 'di', { discounts: undefined, discount: halfOff, items: list(item(8000)) });

// Single cases, each a customer in a currency other than the dollar.
const inEuros = (customer, items, fields, type) =>
  subscribe('2023-01-05', customer, { currency: 'eur', items: list(...items), ...fields }, type);
const euros = (amount, fields) => item(amount, { currency: 'eur', ...fields });
const tiers = [
  { up_to: 5, unit_amount: 1000, flat_amount: 200 },
  { up_to: 10, unit_amount: 800 },
  { up_to: null, unit_amount: 500 },
];
const tiered = (id, fields) => euros(null, { id, billing_scheme: 'tiered', quantity: 7, ...fields });
const currentLine = (price, quantity, amount, proration = false) => ({
  quantity,
  amount,
  pricing: { price_details: { price } },
  parent: { subscription_item_details: { proration, subscription_item: `si_${price}` } },
});
subscribe('2023-01-05', 'yen', { currency: 'jpy', items: list(item(1200, { currency: 'jpy' })) });
subscribe('2023-01-05', 'dinar', { currency: 'kwd', items: list(item(1500, { currency: 'kwd' })) });
inEuros('weekly', [euros(300, { interval: 'week' })]);
inEuros('packages', [euros(1000, { quantity: 11, transform_quantity: { divide_by: 5, round: 'up' } })]);
inEuros('graduated', [tiered('price_g', { tiers_mode: 'graduated', tiers })]);
inEuros('volume', [tiered('price_v', { tiers_mode: 'volume', tiers })]);
inEuros('tiers_billed', [tiered('price_b', { tiers_mode: 'graduated' })]);
invoice('2023-01-05', 'in_tiers', ['paid'], {
  customer: 'tiers_billed',
  currency: 'eur',
  total: 6900,
  lines: list(
    currentLine('price_b', 5, 5000),
    currentLine('price_b', 0, 200),
    currentLine('price_b', 2, 1600),
    currentLine('price_b', 7, 100, true),
  ),
});
inEuros('other_currency', [item(1000, { id: 'price_m' })]);
invoice('2023-01-05', 'in_other', ['open'], {
  customer: 'other_currency',
  currency: 'eur',
  total: 900,
  lines: list({
    quantity: 1,
    amount: 900,
    price: { id: 'price_m' },
    proration: false,
    subscription_item: 'si_price_m',
  }),
});
inEuros('tiers_unknown', [euros(1000)])('2023-03-01', { items: list(tiered('price_u')) });
emit('2023-01-01', 'coupon.created', forever({ id: 'TENTH', created: seconds('2023-01-01'), percent_off: 10 }));
discount('di_tenth', '2023-01-05', { source: { type: 'coupon', coupon: 'TENTH' } });
discount('di_amount', '2023-01-05', { coupon: forever({ amount_off: 12000, currency: 'eur' }) });
discount('di_once', '2023-01-05', { coupon: { duration: 'once', percent_off: 100 } });
discount('di_free', '2023-01-05', { coupon: forever({ percent_off: 100 }) });
discount('di_lost', '2023-01-05', { source: { type: 'coupon', coupon: 'OLDER_THAN_THE_WEBHOOK' } });
inEuros('amount_first', [euros(120000, { interval: 'year' })], { discounts: ['di_amount', 'di_tenth', 'di_once'] });
inEuros('percent_first', [euros(120000, { interval: 'year' })], { discounts: ['di_tenth', 'di_amount'] });
inEuros('on_items', [
  euros(5000, { discounts: ['di_tenth'] }),
  euros(700, { discounts: ['di_free'] }),
  euros(900, { discounts: ['di_amount'] }),
  euros(100),
]);
discount('di_product', '2023-01-05', { coupon: forever({ percent_off: 50 }) });
inEuros('on_product', [euros(4000), euros(600)], { discounts: ['di_product'] });
inEuros('on_product_and_all', [euros(4000), euros(600)], { discounts: ['di_product', 'di_tenth'] });
const discountedLine = (amount, off) => ({
  ...currentLine(`price_${amount}`, 1, amount),
  discountable: true,
  discount_amounts: [{ discount: 'di_product', amount: off }],
});
invoice('2023-01-05', 'in_product', ['draft'], {
  customer: 'on_product',
  currency: 'eur',
  total: 2600,
  discounts: ['di_product'],
  lines: list(discountedLine(4000, 2000), discountedLine(600, 0)),
});
discount('di_novel', '2023-01-05', { coupon: { duration: 'service_period', percent_off: 50 } });
inEuros('unknown_duration', [euros(1000)], { discounts: ['di_novel'] });
inEuros('lost_coupon', [euros(1000)], { discounts: ['di_lost'] });
inEuros('lost_discount', [euros(1000)], { discounts: ['di_never_sent'] });
inEuros('on_customer', [euros(1000)]);
const ofCustomer = discount('di_customer', '2023-02-05', {
  subscription: null,
  customer: 'on_customer',
  coupon: forever({ percent_off: 25 }),
});
emit('2023-04-05', 'customer.discount.deleted', ofCustomer);
subscribe('2023-01-05', 'switched', {
  currency: 'sek',
  discounts: ['di_switched'],
  items: list(item(1000, { currency: 'sek' })),
});
const switched = discount('di_switched', '2023-01-05', { coupon: forever({ percent_off: 50 }) });
emit('2023-02-05', 'customer.discount.updated', {
  ...switched,
  start: seconds('2023-02-05'),
  coupon: forever({ percent_off: 10 }),
});
inEuros('older', [euros(1000)], { start_date: seconds('2020-01-01') }, 'updated');

// Every run of three updates, in the second after two others. Some come back to a state that they have been in.
const seats = (quantity) => ({ items: list(item(100, { currency: 'chf', quantity })) });
const RUNS = [1, 2, 3].flatMap((a) => [1, 2, 3].flatMap((b) => [1, 2, 3].map((c) => [a, b, c])));
for (const run of RUNS) {
  const change = subscribe('2023-01-05', `run_${run.join('')}`, { currency: 'chf', ...seats(3) });
  for (const quantity of [2, 1]) change('2023-01-06', seats(quantity));
  for (const quantity of run) change('2023-01-07', seats(quantity));
}
// Of a nested object, only the part that changed is listed.
const eve = (line1, country) => ({
  id: 'eve',
  object: 'customer',
  name: 'Eve',
  created: 1,
  address: { line1, country },
});
emit('2023-01-10', 'customer.created', eve('A', 'DE'));
emit('2023-01-10', 'customer.updated', eve('A', 'FR'), { address: { country: 'DE' } });
emit('2023-01-10', 'customer.updated', eve('A', 'IT'), { address: { country: 'FR' } });

const ada = { id: 'ada', object: 'customer', name: 'A', created: seconds('2023-01-10'), address: null };
emit('2023-01-10', 'customer.created', ada);
emit('2023-01-10', 'customer.updated', { ...ada, name: 'Ada' }, { name: 'A' });
emit('2023-01-10', 'customer.updated', { ...ada, name: 'Ada L' }, { name: 'Ada' });
emit('2023-01-20', 'customer.created', { ...ada, id: 'bo', name: 'Bo' });
emit('2023-06-20', 'customer.deleted', { ...ada, id: 'bo', name: 'Bo' });

invoice('2023-01-10', 'in_1', ['draft', 'open', 'paid'], { customer: 'ada', total: 10050 });
invoice('2023-02-10', 'in_2', ['draft', 'open', 'void'], { customer: 'ada', total: 30000 });
invoice('2023-02-11', 'in_3', ['draft'], { customer: 'ada', total: 700 });
invoice('2023-01-05', 'in_4', ['open', 'paid'], { customer: 'yen', currency: 'jpy', total: 1200 });
const refund = (id, status, fields) => ({
  id,
  object: 'refund',
  status,
  amount: 2500,
  currency: 'usd',
  charge: 'ch_1',
  created: seconds('2023-02-01'),
  ...fields,
});
emit('2023-02-01', 'refund.created', refund('re_1', 'pending'));
emit('2023-02-01', 'refund.updated', refund('re_1', 'succeeded'));
emit('2023-02-01', 'charge.refunded', { id: 'ch_1', object: 'charge', customer: 'ada' });
emit('2023-02-01', 'refund.created', refund('re_2', 'succeeded'));
emit('2023-02-01', 'refund.failed', refund('re_2', 'failed'));
emit('2023-02-01', 'charge.refunded', {
  id: 'ch_2',
  object: 'charge',
  customer: 'yen',
  refunds: list(refund('re_3', 'succeeded', { currency: 'jpy', amount: 300, charge: 'ch_2' })),
});

beforeAll(async () => {
  // Last first, so that arrival gives no event its right place. One comes twice.
  for (const event of [...events.toReversed(), events[0]]) {
    const payload = JSON.stringify(event);
    const signature = Stripe.webhooks.generateTestHeaderString({ payload, secret: STRIPE_WEBHOOK_SECRET });
    expect((await server.post('/webhooks/stripe', payload, { 'stripe-signature': signature })).status).toBe(202);
  }
});

const expectRows = async (query, expected) =>
  expect(comparableRows(await server.rows(query))).toEqual(comparableRows(expected));
const IN_DOLLARS = 'currency: { eq: "usd" }';

test('MRR moves from month to month', async () => {
  const fields = 'starting_mrr new_mrr reactivation_mrr expansion_mrr contraction_mrr churned_mrr mrr subscribers';
  await expectRows(`mrr(where: { ${IN_DOLLARS}, month: { lte: "2023-06" } }) { rows { month ${fields} } }`, [
    // Ada pays 100, Bo 600 a year, and Di half of 80. Cy is on trial.
    ['2023-01-01', 0, 190, 0, 0, 0, 0, 190, 3],
    // Ada goes to three seats, and Cy starts to pay 40.
    ['2023-02-01', 190, 40, 0, 200, 0, 0, 430, 4],
    // Di's discount ends, and Bo leaves.
    ['2023-03-01', 430, 0, 0, 40, 0, -50, 420, 3],
    // Ada drops a seat. Cy is past due, and still counts.
    ['2023-04-01', 420, 0, 0, 0, -100, 0, 320, 3],
    // Bo is back at 90 a quarter, and Cy is given up.
    ['2023-05-01', 320, 0, 30, 0, 0, -40, 310, 3],
    ['2023-06-01', 310, 0, 0, 0, 0, 0, 310, 3],
  ]);
  await expectRows(`mrr(where: { ${IN_DOLLARS}, month: { during: "2023-Q2" } }) { rows { ${fields} arr } }`, [
    [420, 0, 30, 0, -100, -40, 310, 3, 3720],
  ]);
});

test('churn and net retention', async () => {
  const rates = 'subscriber_churn_rate mrr_churn_rate net_retention';
  await expectRows(
    `mrr(where: { ${IN_DOLLARS}, month: { gte: "2023-02", lte: "2023-05" } }) { rows { month ${rates} } }`,
    [
      ['2023-02-01', 0, 0, 390 / 190],
      ['2023-03-01', 1 / 4, 50 / 430, 420 / 430],
      ['2023-04-01', 0, 0, 320 / 420],
      ['2023-05-01', 1 / 3, 40 / 320, 280 / 320],
    ],
  );
  // All four of February 2023 paid 430, and a year later Ada pays 200, Bo 30, Cy nothing and Di 80.
  await expectRows(`mrr(where: { ${IN_DOLLARS}, month: { during: "2024-02" } }) { rows { yearly_net_retention } }`, [
    [310 / 430],
  ]);
});

test('currencies, intervals, tiers and discounts', async () => {
  const rows = await server.rows(
    '{ subscriptions(where: { currency: { notIn: ["usd", "chf", "sek"] } }) { rows { customer_id currency mrr unpriced_count } } }',
  );
  expect(Object.fromEntries(rows.map((row) => [row.customer_id, row.unpriced_count ? 'unpriced' : row.mrr]))).toEqual({
    yen: 1200,
    dinar: 1.5,
    weekly: 13,
    packages: 30,
    graduated: 5 * 10 + 2 + 2 * 8,
    volume: 7 * 8,
    tiers_billed: 68,
    other_currency: 9,
    tiers_unknown: 'unpriced',
    amount_first: ((1200 - 120) * 0.9) / 12,
    percent_first: (1200 * 0.9 - 120) / 12,
    on_items: 45 + 0 + 0 + 1,
    on_product: 20 + 6,
    on_product_and_all: 'unpriced',
    unknown_duration: 'unpriced',
    lost_coupon: 'unpriced',
    lost_discount: 'unpriced',
    on_customer: 10,
    older: 10,
  });
});

test('the last update of a second counts, in whatever order they come', async () => {
  await expectRows(
    '{ subscriptions(where: { currency: { eq: "chf" } }) { rows { customer_id mrr } } }',
    RUNS.map((run) => [`run_${run.join('')}`, run.at(-1)]),
  );
});

test('what the events cannot tell is neither new nor churn, and a discount on a customer moves their MRR', async () => {
  const where =
    'customer_id: { in: ["older", "on_customer", "tiers_unknown"] }, month: { lte: "2023-04" }, movement: { ne: "none" }';
  await expectRows(`mrr(where: { ${where} }) { rows { customer_id month currency movement mrr } }`, [
    ['older', '2023-01-01', 'eur', 'unknown', 10],
    ['on_customer', '2023-01-01', 'eur', 'new', 10],
    ['on_customer', '2023-02-01', 'eur', 'contraction', 7.5],
    ['on_customer', '2023-04-01', 'eur', 'expansion', 10],
    ['tiers_unknown', '2023-01-01', 'eur', 'new', 10],
    ['tiers_unknown', '2023-03-01', 'eur', 'unknown', 0],
    ['tiers_unknown', '2023-04-01', 'eur', 'unknown', 0],
  ]);
});

test('a discount that is switched to another coupon leaves the past as it was', async () => {
  await expectRows('mrr(where: { currency: { eq: "sek" }, month: { lte: "2023-02" } }) { rows { month mrr } }', [
    ['2023-01-01', 5],
    ['2023-02-01', 9],
  ]);
});

test('customers, invoices and refunds', async () => {
  await expectRows('customers { rows { name country is_deleted } }', [
    ['Ada L', null, false],
    ['Bo', null, true],
    ['Eve', 'IT', false],
  ]);
  await expectRows('invoices { rows { currency invoice_count invoiced paid outstanding } }', [
    ['eur', 2, 78, 69, 9],
    ['jpy', 1, 1200, 1200, 0],
    ['usd', 1, 100.5, 100.5, 0],
  ]);
  await expectRows('refunds { rows { currency customer_id refund_count refunded } }', [
    ['jpy', 'yen', 1, 300],
    ['usd', 'ada', 1, 25],
  ]);
  expect(await server.result('admin { setAside { reason } }')).toEqual({ setAside: [] });
});

test.each(['mrr { rows { mrr } }', 'invoices { rows { paid } }'])(
  'currencies are never added up: %s',
  async (query) => {
    expect((await server.graphql(query)).errors[0].message).toMatch(/currency/);
  },
);

test('gives the same numbers to diff, which writes each table into the query that reads it', async () => {
  for (const [path, text] of Object.entries(files))
    project.write(`old/${path}`, text.replace('when status not in', "when currency = 'eur' or status not in"));
  const changes = await diff(project.database, join(project.folder, 'old/semantic'), join(project.folder, 'semantic'));
  const [{ mrr }] = await server.rows('{ subscriptions(where: { currency: { eq: "eur" } }) { rows { mrr } } }');
  expect(changes.find(({ subject }) => subject === 'subscriptions.mrr').text).toContain(`(eur, 0) → (eur, ${mrr})`);
});

test.each(docExamples('docs/stripe.md', 'graphql'))('the example under "$heading"', async ({ code }) => {
  expect((await server.rows(code)).at(-1)).toMatchObject({ mrr: 310, net_retention: 1 });
});
