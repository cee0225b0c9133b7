import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { ADMIN_CLAIMS, eventually, needs, onRealServer, scratchFolder, token } from '../support/index.ts';
import { bind, execute, frame, int16, int32, parse, rawClient, STARTUP, SYNC } from './raw-client.ts';
import { MODEL, NORTH, type Shop, startShop } from './shop.ts';

const SLOW = 'select count(*) from generate_series(1, 99999) a, generate_series(1, 99999) b';

let shop: Shop;

beforeAll(async () => {
  shop = await startShop();
});

async function signedIn(port = shop.port) {
  const client = await rawClient(port);
  const greeting = await client.signIn();
  expect(greeting.tags).toMatch(/^RRKS+Z$/);
  return { ...client, key: greeting.bodies[2] as Buffer };
}

describe('signing in', () => {
  test.each([
    ['a wrong password', { password: 'not-a-token' }, '28P01'],
    ["another secret's token", { password: token(ADMIN_CLAIMS, 'x'.repeat(40)) }, '28P01'],
    ['no token', { user: 'anonymous' }, '28P01'],
    ['a token with no profile', { password: token({ profiles: [] }) }, '42501'],
    ['a time zone that does not exist', { options: '-c TimeZone=Mars/Olympus' }, '22023'],
  ])('%s is refused', async (_, options, code) => {
    await expect(shop.connect(undefined, options)).rejects.toMatchObject({ code });
  });

  test('a newer client is told to speak 3.0', async () => {
    const client = await rawClient(shop.port);
    const { tags, bodies } = await client.send(
      frame('', int32((3 << 16) + 2), 'user', 'bi', '_pq_.new', 'on', ''),
      frame('p', token()),
    );
    expect(tags).toMatch(/^vRRKS+Z$/);
    expect(bodies[0]?.toString()).toContain('_pq_.new');
  });

  test('a session ends when its token does', async () => {
    const { ended, rows } = await shop.connect({ ...ADMIN_CLAIMS, exp: Math.ceil(Date.now() / 1000) + 1 });
    expect(await rows('select 1')).toEqual([['1']]);
    expect(await ended).toMatchObject({ code: '28000' });
  });
});

describe('TLS', () => {
  test('the port will not listen beyond loopback without it', async () => {
    await expect(shop.listen({ host: '0.0.0.0' })).rejects.toThrow('needs TLS');
    await expect(shop.listen({ tls: { cert: 'x', key: 'y' } })).rejects.toThrow('PEM');
  });

  needs('openssl', spawnSync('openssl', ['version']).status === 0).test(
    'beyond loopback, clients must use it',
    async () => {
      const folder = scratchFolder();
      const request =
        'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=localhost';
      spawnSync('openssl', request.split(' '), { cwd: folder });
      const [cert, key] = ['cert', 'key'].map((name) => readFileSync(join(folder, name), 'utf8')) as [string, string];
      const port = await shop.listen({ host: '0.0.0.0', tls: { cert, key } });
      const secure = await shop.connect(undefined, { port, ssl: { ca: cert, servername: 'localhost' } });
      expect(await secure.rows('select count(*) from sales')).toEqual([['350']]);
      await expect(shop.connect(undefined, { port })).rejects.toMatchObject({ code: '28000' });
      const smuggler = await rawClient(port);
      expect(await smuggler.send(frame('', int32(80877103)), STARTUP)).toMatchObject({ tags: 'E.', errors: ['08P01'] });
    },
  );
});

describe('the simple protocol', () => {
  test('runs statements in turn, and stops at the first error', async () => {
    const { send } = await signedIn();
    expect((await send(frame('Q', ' -- nothing'))).tags).toBe('IZ');
    expect((await send(frame('Q', 'select 1; select 1 / 0; select 2'))).tags).toBe('TDCEZ');
    expect(await send(frame('Q', Buffer.from("select '\xff'\0", 'latin1')))).toMatchObject({
      tags: 'EZ',
      errors: ['22021'],
    });
    expect(await send(frame('Q', `select '${'x'.repeat(1_100_000)}'`))).toMatchObject({
      tags: 'EZ',
      errors: ['54000'],
    });
  });

  test('a failed transaction takes nothing but its end, or a return to a savepoint', async () => {
    const { rows, client } = await shop.connect();
    await client.query('begin; savepoint a');
    await expect(rows('delete from sales')).rejects.toMatchObject({ code: '25006' });
    await expect(rows('select 1')).rejects.toMatchObject({ code: '25P02' });
    await rows('rollback to a');
    expect(await rows('select 1')).toEqual([['1']]);
    expect((await client.query('commit')).command).toBe('COMMIT');
  });

  test('settings follow SET, SET LOCAL, ROLLBACK and RESET', async () => {
    const { rows, client } = await shop.connect();
    const zoneAfter = async (text: string) => (await client.query(text).then(() => rows('show time zone')))[0]?.[0];
    expect(await zoneAfter("set time zone 'Asia/Tokyo'")).toBe('Asia/Tokyo');
    expect(await zoneAfter('begin; set local time zone 2')).toBe('Etc/GMT-2');
    expect(await zoneAfter('commit')).toBe('Asia/Tokyo');
    expect(await zoneAfter("begin; set timezone = 'GMT+03:00'; rollback")).toBe('Asia/Tokyo');
    expect(await zoneAfter('reset timezone')).toBe('UTC');
    await expect(rows("set datestyle = 'German'")).rejects.toMatchObject({ code: '22023' });
    await expect(rows('set standard_conforming_strings = off')).rejects.toMatchObject({ code: '22023' });
  });

  test('a cursor gives its rows in pages', async () => {
    const { rows } = await shop.connect();
    await rows('declare c cursor with hold for select item_id from sales order by 1 limit 4');
    expect(await rows('fetch 2 in c')).toEqual([['1'], ['2']]);
    await rows('move c');
    expect(await rows('fetch all from c')).toEqual([['4']]);
    await rows('close c');
    await expect(rows('fetch c')).rejects.toMatchObject({ code: '34000' });
  });
});

describe('the extended protocol', () => {
  test('describes a statement, suspends a portal, and skips to Sync after an error', async () => {
    const { send } = await signedIn();
    const text = 'select item_id from sales where due_on > $1 and quantity in ($2, 3) and customer <> $3 limit $4';
    const described = await send(parse('s', text), frame('D', 'Ss'), SYNC);
    expect(described.tags).toBe('1tTZ');
    expect(described.bodies[1]).toEqual(Buffer.concat([int16(4), int32(1082, 23, 25, 20)]));
    const values = ['2020-01-01', '2', '', '3'].map((value) => Buffer.from(value));
    expect((await send(bind('s', { values }), execute('', 2), execute('', 2), SYNC)).tags).toBe('2DDsDCZ');
    expect(await send(bind('s'), execute(), parse('', 'select 1'), SYNC)).toMatchObject({
      tags: 'EZ',
      errors: ['08P01'],
    });
    expect(await send(parse('s', 'select 1'), SYNC)).toMatchObject({ errors: ['42P05'] });
    expect(await send(frame('C', 'Ss'), bind('s'), SYNC)).toMatchObject({ tags: '3EZ', errors: ['26000'] });
    expect((await send(parse('', ''), bind(''), frame('D', 'P'), execute(), SYNC)).tags).toBe('12nIZ');
  });

  const BINARY: [type: string, sender: string, ...values: string[]][] = [
    ['bool', 'boolsend', 't', 'f'],
    ['int2', 'int2send', '-32768'],
    ['int4', 'int4send', '-2147483648'],
    ['int8', 'int8send', '9223372036854775807'],
    ['float4', 'float4send', '0.1', '-Infinity'],
    ['float8', 'float8send', '1e-300', '0.1'],
    [
      'numeric',
      'numeric_send',
      '0',
      '0.00',
      '-12345.67890',
      '0.000001',
      '100000000',
      'NaN',
      '123456789012345678901234567890.5',
    ],
    ['text', 'textsend', '', 'Grüße 🙂'],
    ['date', 'date_send', '2024-02-29', '1969-12-31', '0044-03-15 BC', 'infinity', '-infinity'],
    ['time', 'time_send', '23:59:59.999999', '00:00:10', '24:00'],
    ['timestamp', 'timestamp_send', '1999-12-31 23:59:59.5', '12000-01-01', '-infinity'],
    ['timestamptz', 'timestamptz_send', '2024-03-31 02:30:00.000001+05:30', '0001-01-01 BC'],
    ['interval', 'interval_send', '1 year 2 mons -3 days 100:05:06.5', '-00:00:01', '0'],
    ['uuid', 'uuid_send', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'],
    ['jsonb', 'jsonb_send', '{"a": [1, null]}'],
    ['bytea', 'byteasend', '\\x00ff'],
    ['text[]', 'array_send', '{a,"b \\"c\\"",NULL,"NULL"}', '{}'],
    ['int4[]', 'array_send', '{1,-2}'],
  ];

  test.each(BINARY)("a binary %s is read and written as Postgres's own", async (type, sender, ...values) => {
    const { send } = await signedIn();
    await send(parse('echo', `select $1::${type}`), SYNC);
    for (const value of values) {
      const [[hex] = []] = await shop.project.rows(`select encode(${sender}('${value}'::${type}), 'hex')`);
      const { cells, errors } = await send(
        bind('echo', { values: [Buffer.from(hex ?? '', 'hex')], binary: 1 }),
        execute(),
        SYNC,
      );
      const written = await send(parse('', `select '${value}'::${type}`), bind('', { binary: 1 }), execute(), SYNC);
      expect([...errors, ...[...cells, ...written.cells].map((cell) => cell.toString('hex'))]).toEqual([hex, hex]);
    }
  });
});

onRealServer.describe('stopping a statement', () => {
  const running = async () =>
    (
      await shop.project.rows(
        "select 1 from pg_stat_activity where datname = current_database() and state = 'active' and query like '%series too long%' and pid <> pg_backend_pid()",
      )
    ).length;
  const cancel = async (key: Buffer) => (await rawClient(shop.port)).send(frame('', int32(80877102), key));

  test('a cancel request with the right key stops it in the database', async () => {
    const { send, key } = await signedIn();
    const answer = send(frame('Q', SLOW));
    await eventually(async () => expect(await running()).toBe(1));
    await cancel(Buffer.concat([key.subarray(0, 4), int32(1)]));
    expect(await running()).toBe(1);
    await cancel(key);
    expect(await answer).toMatchObject({ tags: 'EZ', errors: ['57014'] });
    await eventually(async () => expect(await running()).toBe(0));
    expect((await send(frame('Q', 'select 1'))).tags).toBe('TDCZ');
  });

  test('so do hanging up and statement_timeout', async () => {
    const { socket } = await signedIn();
    socket.write(frame('Q', SLOW));
    await eventually(async () => expect(await running()).toBe(1));
    socket.destroy();
    await eventually(async () => expect(await running()).toBe(0));
    const { client } = await shop.connect();
    await expect(client.query(`set statement_timeout = '50ms'; ${SLOW}`)).rejects.toThrow('statement timeout');
  });
});

describe('limits', () => {
  test('on sessions, and on idle time', async () => {
    const port = await shop.listen({ limits: { sessions: 1, idleMs: 700 } });
    const first = await signedIn(port);
    expect((await (await rawClient(port)).signIn()).errors).toEqual(['53300']);
    expect(await first.reply()).toMatchObject({ tags: 'E.', errors: ['57P05'] });
    await signedIn(port);
  });

  test('on connections that do not sign in', async () => {
    const port = await shop.listen({ limits: { handshakes: 1, handshakeMs: 500 } });
    const silent = await rawClient(port);
    expect((await (await rawClient(port)).reply()).errors).toEqual(['53300']);
    expect(await silent.reply()).toMatchObject({ tags: 'E.', errors: ['08006'] });
  });

  test('on open portals', async () => {
    const { send } = await signedIn();
    const portals = Array.from({ length: 33 }, (_, index) => bind('', { portal: `p${index}` }));
    expect(await send(parse('', 'select 1'), ...portals, SYNC)).toMatchObject({
      tags: `1${'2'.repeat(32)}EZ`,
      errors: ['54000'],
    });
  });

  test.each([
    ['an oversized message', Buffer.concat([Buffer.from('Q'), int32(2 ** 30)])],
    ['an impossible length', Buffer.concat([Buffer.from('Q'), int32(-1)])],
    ['an unknown message', frame('?')],
    ['a string with no end', frame('Q', Buffer.from('select 1'))],
    ['a value longer than its message', frame('B', '', '', int16(0, 1), int32(99))],
  ])('%s ends only its own connection', async (_, bytes) => {
    const [bystander, offender] = [await signedIn(), await signedIn()];
    expect(await offender.send(bytes)).toMatchObject({ tags: 'E.', errors: ['08P01'] });
    expect((await bystander.send(frame('Q', 'select 1'))).tags).toBe('TDCZ');
  });
});

test('no sequence of damaged messages causes an internal error or a hang', async () => {
  const oids = [0, 16, 20, 21, 701, 1007, 1009, 1082, 1083, 1184, 1186, 1700, 2950, 3802];
  const valid = fc.oneof(
    fc.constantFrom(
      SYNC,
      execute(),
      execute('', 1),
      frame('D', 'P'),
      frame('D', 'S'),
      frame('C', 'S'),
      frame('H'),
      frame('Q', 'begin; select 1'),
    ),
    fc
      .tuple(fc.constantFrom(...oids), fc.uint8Array({ maxLength: 28, size: 'max' }), fc.nat(1))
      .map(([oid, value, binary]) =>
        Buffer.concat([
          parse('', 'select $1', oid),
          bind('', { values: [Buffer.from(value)], binary }),
          execute(),
          SYNC,
        ]),
      ),
  );
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 });
  const seen = new Set<string>();
  await fc.assert(
    fc.asyncProperty(
      fc.array(valid, { minLength: 1, maxLength: 5 }),
      damage,
      fc.nat(5),
      async (messages, changes, stage) => {
        const client = await rawClient(shop.port);
        if (stage) await client.signIn();
        const bytes = Buffer.concat([...(stage ? [] : [STARTUP, frame('p', 'x')]), ...messages]);
        for (const [at, value] of changes) bytes[at % bytes.length] = value;
        client.socket.write(Buffer.concat([bytes, frame('X')]));
        // A damaged length can leave the server rightly waiting for more.
        const hangUp = changes.length ? setTimeout(() => client.socket.end(), 30) : undefined;
        for (let reply = await client.reply(); ; reply = await client.reply()) {
          expect(reply.errors).not.toContain('XX000');
          for (const code of reply.errors) seen.add(code);
          if (reply.tags.endsWith('.')) break;
        }
        clearTimeout(hangUp);
      },
    ),
    { seed: 9, numRuns: Number(process.env.FUZZ_RUNS ?? 250) },
  );
  expect([...seen]).toEqual(expect.arrayContaining(['08P01', '22P03', '34000']));
  await signedIn();
});

test('a session follows a reloaded model', async () => {
  const { rows, client, ended } = await shop.connect(NORTH);
  const regions = { name: 'regions', text: 'select distinct region from sales' };
  expect((await client.query(regions)).rows).toEqual([{ region: 'north' }]);
  const { send } = await signedIn();
  await send(parse('typed', 'select item_id from sales limit 1'), frame('D', 'Styped'), SYNC);

  const changed = MODEL.replace("region = 'north'", "region = 'south'").replace(
    'item_id: items.id',
    'item_id: items.id::text',
  );
  shop.project.write('semantic/model.yml', changed);
  await eventually(async () => expect((await client.query(regions)).rows).toEqual([{ region: 'south' }]));
  expect(await rows('select data_type from information_schema.columns where ordinal_position = 1')).toEqual([['text']]);
  expect((await send(bind('typed'), execute(), SYNC)).errors).toEqual(['0A000']);

  shop.project.write('semantic/model.yml', changed.replace('  north:', '  anonymous:'));
  await eventually(() => expect(client.query(regions)).rejects.toMatchObject({ code: '42501' }));
  await ended;
  const guest = await shop.connect(undefined, { user: 'anonymous', password: undefined });
  expect(await guest.rows(regions.text)).toEqual([['south']]);
});
