// The studio while things change around it: events, the model, the network, builds and who is signed in.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { afterFile, createProject, eventually, needs, serve, token } from '../support/index.ts';
import { chromiumPath } from './chromium.ts';
import { openPage, userOf } from './page.ts';
import { relayTo } from './relay.ts';

const sql = `
  create table shops (id int primary key, region text, size int);
  insert into shops values (1, 'EMEA', 10), (2, 'APAC', 20), (3, 'APAC', 400);`;

const model = `
settings: { column_min_rows: 1 }
webhooks:
  app: { provider: token, secret_env: APP_TOKEN, event_id: event, event_type: type }
  closed: { provider: token, secret_env: CLOSED_TOKEN }
tables:
  shops: { from: public.shops, track_changes: true, measures: { space: sum(size) } }
  visits:
    webhook: app
    events: [visit]
    key: id
    columns: { id: bigint, seconds: bigint }
    measures: { time_spent: sum(seconds) }
  signups: { webhook: app, events: [signup], key: id, measures: { seats: sum(seat_count) } }
  calls: { webhook: closed, key: id, columns: { id: bigint } }
  sizes:
    sql: select id, size from shops
    materialize: table
    refresh: manual
    key: id
    measures: { copied: sum(size) }
    tests: [{ not_null: size }]
views:
  sales: { base: shops, fields: { region: shops.region, shop: shops.id, space: shops.space } }
  traffic: { base: visits, fields: { time_spent: visits.time_spent } }
  growth: { base: signups, fields: { seats: signups.seats } }
  copies: { base: sizes, fields: { copied: sizes.copied } }
rollups:
  by_region: { view: sales, dimensions: [region], measures: [space] }
profiles:
  anonymous: { views: [traffic] }
  regional: { views: [sales], rows: { shops: region = claims.region } }
`;

const { publicKey, privateKey } = await generateKeyPair('ES256');
const keys = [{ ...(await exportJWK(publicKey)), kid: 'first' }];
const keyServer = createServer((_, response) => response.end(JSON.stringify({ keys })));
await once(keyServer.listen(0, '127.0.0.1'), 'listening');
afterFile(() => void keyServer.close().closeAllConnections());

const env = {
  APP_TOKEN: 'the-webhook-secret',
  BASEVIEW_JWKS_URL: `http://127.0.0.1:${(keyServer.address() as AddressInfo).port}/keys`,
  BASEVIEW_JWT_ISSUER: 'provider',
  BASEVIEW_JWT_AUDIENCE: 'baseview',
};
const project = await createProject({ sql, model, env });
const server = await serve(project);
const network = await relayTo(server.url);
const page = await openPage(network.url);
const { go, button, field, explore, signIn, sees, expectCells } = userOf(page, network.url);

const deliver = (body: string) => server.post('/webhooks/app', body, { authorization: `Bearer ${env.APP_TOKEN}` });
const visit = (id: number, seconds: number | string) =>
  deliver(`{"event": "v${id}", "type": "visit", "id": ${id}, "seconds": ${seconds}}`);
const LIVE_TRAFFIC = { view: 'traffic', live: true, chart: 'none' };

/** Spares a test the wait for the studio's next poll. */
const skipPause = () => page.clock.fastForward(3000);

/** Makes a change, and waits until the server has bound the model again or refused it. */
async function rebinding(change: () => unknown) {
  const state = () => server.graphql('{ catalog { version } admin { modelProblems { refused { message } } } }');
  const before = (await state()).data;
  await change();
  await eventually(async () => expect((await state()).data).not.toEqual(before));
  await skipPause();
}
const writeModel = (file: string, text: string) => rebinding(() => project.write(`semantic/${file}`, text));

async function newTab() {
  const tab = await page.context().newPage();
  return { tab, ...userOf(tab, network.url) };
}

needs('chromium on PATH', chromiumPath).describe('in a browser', () => {
  beforeAll(async () => {
    await page.clock.install();
    await signIn();
  });

  describe('Live', () => {
    test('follows new events, with every digit', async () => {
      await explore(['time_spent'], { view: 'traffic' });
      await expectCells([['0']]);
      await page.getByRole('switch', { name: 'Live' }).click();
      await visit(1, 2);
      await expectCells([['2']]);
      expect(await page.getByRole('figure').textContent()).toBe('Time spent2');
      await visit(2, '9007199254740991');
      await expectCells([['9,007,199,254,740,993']]);
      await deliver('{"event": "mended", "type": "visit", "id": 2, "seconds": 1}');
    });

    test('shows the first event of a view that was waiting for one', async () => {
      await explore(['seats'], { view: 'growth', live: true });
      await sees('Growth is not ready yet');
      await deliver('{"event": "s1", "type": "signup", "id": 1, "seat_count": 7}');
      await expectCells([['7']]);
    });

    test('says so when its view becomes unavailable, and goes on when that has passed', async () => {
      await explore(['space'], { live: true });
      await expectCells([['430']]);
      await rebinding(() => project.run('alter table shops rename size to area'));
      await sees('The database no longer fits the model');
      await rebinding(() =>
        project.run('alter table shops rename area to size; update shops set size = 11 where id = 1'),
      );
      await expectCells([['431']]);
    });

    test('six tabs all stay current, and leave the studio its connections', async () => {
      const tabs = [];
      for (let count = 0; count < 6; count++) {
        const user = await newTab();
        await user.explore(['time_spent'], LIVE_TRAFFIC);
        await user.expectCells([['3']]);
        tabs.push(user);
      }
      await visit(3, 10);
      await explore(['space']);
      await expectCells([['431']]);
      await skipPause();
      for (const { expectCells: expectTheirs } of tabs) await expectTheirs([['13']]);
      for (const { tab } of tabs) await tab.close();
    });

    test('notices a network that has gone silent, and catches up when it is back', async () => {
      await explore(['time_spent'], LIVE_TRAFFIC);
      await expectCells([['13']]);
      network.goSilent();
      await visit(4, 100);
      await page.clock.fastForward(13_000);
      await sees('so these numbers may be old');
      await sees('Not current');
      network.comeBack();
      await skipPause();
      await expectCells([['113']]);
      expect(await page.getByText('Not current').count()).toBe(0);
    });
  });

  test('Explore and Model follow a reloaded model', async () => {
    const other = await newTab();
    await other.go('/model?view=sales');
    await explore(['space']);
    await writeModel('model.yml', model.replace('space: shops.space', '$&, doubled: shops.space * 2'));
    await field('Doubled').click();
    await expectCells([['431', '862']]);
    await other.tab.getByRole('link', { name: 'Doubled' }).waitFor();
    await other.tab.close();
  });

  test('the line under a result tells what answered and as of when', async () => {
    const summary = page.locator('.summary');
    const answeredBy = (name: string) =>
      eventually(async () => {
        await button('Run again').click();
        await page.locator('.result[aria-busy=false]').waitFor();
        expect(await summary.textContent()).toContain(name);
      });
    await explore(['region', 'space']);
    await answeredBy('Rollup by_region');
    await explore(['copied'], { view: 'copies' });
    await expectCells([['430']]);
    const { meta } = await server.result('copies { rows { copied } meta { asOf } }');
    expect(await summary.locator('time').getAttribute('datetime')).toBe(meta.asOf);
    await eventually(async () => {
      await project.run('update shops set region = region');
      await explore(['shop', 'space']);
      await button('Run again').click();
      await summary.getByText('Column copy').waitFor({ timeout: 500 });
    });
    await go('/pipeline?tab=speed');
    await page.getByRole('row', { name: /by_region sales Built 2/ }).waitFor();
    await page.getByRole('row', { name: /shops sales Ready 3/ }).waitFor();
  });

  describe('Pipeline', () => {
    const runIds = async () => (await server.result('admin { runs(table: "sizes", limit: 500) { id } }')).runs;

    test('a double click builds once, and a full refresh asks first', async () => {
      const before = await runIds();
      await go('/pipeline');
      await page.getByLabel('Search tables').fill('size');
      await page.keyboard.press('Enter');
      await button('Full refresh…').click();
      await sees('are lost for good');
      await button('Cancel').click();
      await button('Build').dblclick();
      await sees('The build succeeded.');
      expect(await runIds()).toHaveLength(before.length + 1);
      expect(await project.rows('select sum(size) from baseview_data.sizes')).toEqual([['431']]);
    });

    test('a failed test shows its rows, and a warning above the numbers that it left old', async () => {
      await project.run("insert into shops values (77, 'EMEA', null)");
      await button('Build').click();
      await sees('The build failed.');
      await button('Dismiss').click();
      await page.getByRole('link', { name: /^Tests/ }).click();
      await button('Rows').click();
      await expectCells([expect.arrayContaining(['77'])], 'Failing rows');
      await explore(['copied'], { view: 'copies' });
      await page.locator('.notice.warning', { hasText: 'sizes' }).waitFor();
    });

    test('a failed run is found behind twenty newer ones, by paging and by its status', async () => {
      await writeModel('model.yml', model.replace('tests: [{ not_null: size }]', ''));
      await go('/pipeline?table=sizes');
      await page.getByRole('complementary', { name: 'Table' }).getByText('Skipped', { exact: true }).waitFor();
      await page.getByRole('complementary', { name: 'Table' }).locator('.notice.warning').waitFor();
      for (let count = 0; count < 20; count++) await server.result('mutation { build(select: "sizes") { id } }');
      await go('/pipeline?tab=runs');
      const failed = page.locator('summary', { hasText: 'Failed' }).filter({ hasText: 'sizes' });
      await button('Older runs').waitFor();
      expect(await failed.count()).toBe(0);
      await button('Older runs').click();
      await failed.waitFor();
      await page.getByLabel('Status').selectOption('Failed');
      await eventually(async () => expect(await page.locator('summary', { hasText: 'Succeeded' }).count()).toBe(0));
      await failed.waitFor();
    });

    test('events show their bodies, and a table only the time of those that it took', async () => {
      const newest = (table: string) => page.getByRole('row', { name: new RegExp(`^${table} /`) }).locator('time');
      await go('/pipeline?tab=deliveries');
      await sees('refuses every delivery, because CLOSED_TOKEN is not set');
      const before = await newest('signups').getAttribute('datetime');
      await deliver('{"event": "keyless", "type": "visit", "seconds": 12345678901234567.5}');
      await server.result('traffic { rows { time_spent } }');
      await go('/pipeline?tab=set-aside');
      await skipPause();
      await page
        .getByRole('row', { name: /visits keyless/ })
        .getByRole('button', { name: 'Body' })
        .click();
      await sees('"seconds": 12345678901234567.5');
      await go('/pipeline?tab=deliveries');
      await page.getByRole('row', { name: /keyless/ }).waitFor();
      expect(await newest('signups').getAttribute('datetime')).toBe(before);
      await page
        .getByRole('row', { name: /^visits \// })
        .getByRole('button', { name: 'Replay' })
        .click();
      await sees('visits was rebuilt from its events.');
    });

    test('a refused edit is shown, and a build says that it used the old model', async () => {
      await writeModel('more.yml', 'views: { more: { base: shops, fields: { space: shops.spaec } } }');
      await go('/pipeline?table=sizes');
      await button('Show 1 error').click();
      const error = page.getByRole('dialog').getByRole('alert');
      expect(await error.innerText()).toMatch(/more\.yml:1\n.*spaec/);
      await page.keyboard.press('Escape');
      await button('Build').click();
      await page.locator('.toast .warning', { hasText: 'from before the latest edit' }).waitFor();
    });

    test('among 200 tables, one is found by search, and its neighbours by walking', async () => {
      const links = Array.from(
        { length: 200 },
        (_, n) => `  t${n}: { from: public.shops${n ? `, joins: { t${(n - 1) >> 1}: id }` : ''} }`,
      );
      await writeModel('more.yml', `tables:\n${links.join('\n')}`);
      await go('/model?tab=joins');
      await page.getByRole('link', { name: 't199' }).waitFor();
      await page.getByLabel('Search tables').fill('t19');
      await page.keyboard.press('Enter');
      const drawn = async () => (await page.locator('.box strong').allTextContents()).sort();
      await eventually(async () => expect(await drawn()).toEqual(['t19', 't39', 't40', 't9']));
      await page.getByRole('button', { name: /^t9 / }).click();
      await eventually(async () => expect(await drawn()).toEqual(['t19', 't20', 't4', 't9']));
      await page.getByRole('link', { name: 'Where its rows come from' }).click();
      await page.getByRole('region', { name: 'Lineage' }).getByRole('button', { name: /^t9 / }).waitFor();
    });
  });

  describe('signing in and out', () => {
    const publicOnly = async (tab = page) =>
      eventually(async () =>
        expect(await tab.getByLabel('View', { exact: true }).locator('option').allTextContents()).toEqual(['Traffic']),
      );
    const paste = async (text: string) => {
      await button('Account').click();
      await page.getByLabel('Token').fill(text);
      await button('Sign in').click();
    };

    test('signing out leaves no query of GraphiQL’s, and no preview in another tab', async () => {
      const other = await newTab();
      await other.explore(['region', 'space']);
      await other.button('View as').click();
      await other.tab.getByLabel('regional').check();
      await other.tab.getByLabel('region', { exact: true }).fill('APAC');
      await other.button('Start preview').click();
      await other.expectCells([
        ['APAC', '420'],
        ['Total', '420'],
      ]);
      await go(`/graphiql?query=${encodeURIComponent('{ secretPlans: sales { rows { space } } }')}`);
      const frame = page.frameLocator('iframe');
      await frame.locator('.view-line', { hasText: 'secretPlans' }).waitFor();
      await frame
        .getByRole('button', { name: /^(Run|Execute)/ })
        .first()
        .click();
      const stored = (tab = page) => tab.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));
      await eventually(async () => expect(await stored()).toContain('secretPlans'));
      await button('Account').click();
      await button('Sign out').click();
      await publicOnly(other.tab);
      await publicOnly();
      expect((await stored()) + (await stored(other.tab)) + (await other.tab.content())).not.toMatch(
        /secretPlans|APAC|eyJ/,
      );
      await other.tab.close();
      await page.goBack();
      await eventually(() => expect(page.url()).toBe(`${network.url}/#/explore`));
    });

    test('a mistyped token leaves the public views open', async () => {
      await paste(`${token()}x`);
      await sees('You are signed out, and see only the public views.');
      await publicOnly();
    });

    test('an identity provider’s token signs in, and takes the data off the screen when it expires', async () => {
      const signed = await new SignJWT({
        iss: 'provider',
        aud: 'baseview',
        sub: 'ada',
        profiles: ['regional'],
        region: 'APAC',
      })
        .setProtectedHeader({ alg: 'ES256', kid: 'first' })
        .setExpirationTime('5m')
        .sign(privateKey);
      await paste(signed);
      await page.getByRole('heading', { name: 'Explore Sales' }).waitFor();
      await explore(['region', 'space']);
      await expectCells([
        ['APAC', '420'],
        ['Total', '420'],
      ]);
      await page.clock.fastForward('05:10');
      await sees('The token has expired.');
      expect(await page.locator('main').textContent()).not.toContain('420');
    });
  });
});
