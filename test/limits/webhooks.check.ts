import { expect } from '@jest/globals';
import Stripe from 'stripe';
import { eventually } from '../support/index.ts';
import { cappedServer, MB, nested, SENDER, sweep, TOKEN, times } from './sweep.ts';

const TABLES = [
  'body',
  'batch',
  'deep',
  'wide',
  'full',
  'path',
  'lists',
  'inner',
  'list',
  'digits',
  'exponent',
  'label',
  'name',
  'widen',
];

const site = cappedServer(`
webhooks:
  signed: { provider: stripe, secret_env: INTAKE_TOKEN }
tables:
${TABLES.map((name) => `  ${name}_rows: { webhook: intake, events: [${name}] }`).join('\n')}
  root_rows: { webhook: intake, events: [root], root: v }
`);

const event = (type: string, value: string) => `{"type":"${type}","v":${value}}`;
const object = (count: number, value: string, from = 0) => `{${times(count, (at) => `"k${from + at}":${value}`)}}`;
const zeros = (count: number) => `[${'0,'.repeat(count - 1)}0]`;

/** Posts a body. If it is taken, waits until it is applied, and gives what `select` then finds in its table. */
async function deliver(type: string, body: string, select = 'count(*)', headers = SENDER) {
  const response = await site.post('/webhooks/intake', body, headers);
  const text = await response.text();
  if (response.status !== 202) return `${response.status} ${text}`;
  const { setAside } = await eventually(async () => {
    const { webhooks } = await site.result('admin { webhooks { tables { table pending setAside } } }');
    const status = webhooks.flatMap(({ tables }) => tables).find(({ table }) => table === `${type}_rows`);
    expect(status.pending).toBe(0);
    return status;
  }, 30);
  if (setAside) return 'set aside';
  return `stored ${await site.project.rows(`select ${select} from baseview_data.${type}_rows t`)}.`;
}

const IN_REST = `count(to_jsonb(t) ->> '_rest')`;

/** A limit past which the event is still stored, with the excess in `_rest`. */
const spilling = (what: string, sizes: [number, number], type: string, body: (size: number) => string) => ({
  what,
  sizes,
  send: (size: number) => deliver(type, body(size), IN_REST),
  served: 'stored 0.',
  past: 'stored 1.',
});

const numeric = (what: string, limit: number, type: string, number: (size: number) => string) => ({
  what,
  sizes: [limit, limit + 1] as const,
  send: (size: number) => deliver(type, event(type, number(size)), 'distinct pg_typeof(v)'),
  served: 'stored numeric.',
  past: 'stored text.',
});

sweep([
  {
    what: 'bytes of a body',
    sizes: [25 * MB, 25 * MB + 1],
    send: (size) => deliver('body', event('body', `"${'x'.repeat(size - 22)}"`), 'length(v)'),
    served: `stored ${25 * MB - 22}.`,
    past: /^413 .*25 MB/,
  },
  {
    what: 'values of a body',
    sizes: [1_999_990, 2_000_001],
    send: (size) => deliver('body', event('body', zeros(size)), `max(jsonb_array_length(_rest -> 'v'))`),
    served: 'stored 1999990.',
    past: /^413 .*2,000,000 values/,
  },
  {
    what: 'events of a batch',
    sizes: [100_000, 100_001],
    send: (size) =>
      deliver('batch', times(size, (index) => event('batch', `${index}`)).join('\n'), 'count(distinct v)'),
    served: 'stored 100000.',
    past: /^413 .*100,000 events/,
  },
  {
    what: 'nesting of a body',
    sizes: [1000, 1001],
    send: (size) => deliver('deep', event('deep', nested(size - 1, '{"a":', '1', '}'))),
    served: 'stored 1.',
    past: /^400 .*1,000 levels/,
  },
  // Each event has `type`, which takes a column too.
  spilling('columns', [1000, 1001], 'wide', (size) =>
    times(10, (at) => event('wide', object(at < 9 ? 100 : size - 901, '1', at * 100))).join('\n'),
  ),
  spilling('values of a row', [300, 501], 'full', (size) => event('full', object(size, `"${'x'.repeat(40)}"`))),
  spilling('keys of a path', [16, 17], 'path', (size) => event('path', nested(size - 1, '{"a":', '1', '}'))),
  spilling('lists', [100, 101], 'lists', (size) => event('lists', object(size, '[1]'))),
  spilling('list items', [200_000, 200_001], 'list', (size) => event('list', zeros(size))),
  {
    what: 'lists inside each other',
    sizes: [5, 6],
    send: (size) =>
      deliver(
        'inner',
        event('inner', nested(size, '[{"a":', '1', '}]')),
        `distinct (select ${IN_REST} from baseview_data.inner_rows__v__a__a__a__a t)`,
      ),
    served: 'stored 0.',
    past: 'stored 1.',
  },
  {
    what: 'items of a root',
    sizes: [200_000, 200_001],
    send: (size) => deliver('root', event('root', `[${times(size, (id) => `{"id":${id}}`)}]`)),
    served: 'stored 200000.',
    past: 'set aside',
  },
  {
    what: "characters of an event's id",
    sizes: [500, 501],
    async send(size) {
      const headers = { ...SENDER, 'idempotency-key': 'k'.repeat(size) };
      await site.post('/webhooks/intake', event('label', `${size}`), headers);
      return deliver(
        'label',
        event('label', `${size}`),
        `string_agg(_event_id, '') filter (where v = ${size})`,
        headers,
      );
    },
    served: /^stored k{500}\.$/,
    past: /^stored sha256:\w{64}\.$/,
  },
  {
    what: "bytes of a column's name",
    sizes: [63, 64],
    send: (size) =>
      deliver('name', `{"type":"name","${'n'.repeat(size)}":${size}}`, `string_agg(to_jsonb(t)::text, '')`),
    served: /"n{63}": 63/,
    past: /"n{61}_2": 64/,
  },
  {
    what: 'columns that an event widens',
    sizes: [100, 101],
    async send(size) {
      await deliver('widen', event('widen', object(size, '1', size * 200)));
      return deliver('widen', event('widen', object(size, '"x"', size * 200)));
    },
    served: 'stored 2.',
    past: 'set aside',
  },
  {
    what: 'seconds by which a signature is off',
    sizes: [295, 305],
    async send(size) {
      const signedAt = (offset: number) => {
        const timestamp = Math.round(Date.now() / 1000) + offset;
        const signature = Stripe.webhooks.generateTestHeaderString({ payload: '{}', secret: TOKEN, timestamp });
        return site.post('/webhooks/signed', '{}', { 'stripe-signature': signature });
      };
      return `${(await signedAt(-size)).status} ${(await signedAt(size)).status}`;
    },
    served: '202 202',
    past: '401 401',
  },
  numeric('digits of a number', 10_000, 'digits', (size) => '7'.repeat(size)),
  numeric('exponent of a number', 1000, 'exponent', (size) => `1e${size}`),
]);
