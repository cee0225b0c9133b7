import { launch } from '../../test/studio/chromium.ts';
import { token } from '../../test/support/client.ts';
import type { Bench } from '../bench.ts';

const ROWS = 50_000;

/** Runs in the page: scrolls by three rows a frame, and gives the sorted times between frames. */
const SCROLL = `(async () => {
  const grid = document.querySelector('.grid');
  const frame = () => new Promise(requestAnimationFrame);
  const gaps = [];
  grid.scrollTop = grid.scrollHeight / 2;
  for (let last = await frame(); gaps.length < 200; ) {
    grid.scrollTop += 96;
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return gaps.sort((a, b) => a - b);
})()`;

export async function run(bench: Bench): Promise<void> {
  const server = await bench.serve(await bench.star(4 * ROWS));
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const open = async (address: string, text: string): Promise<void> => {
    await page.goto('about:blank');
    await page.goto(`${server.url}/#${address}`);
    await page.getByText(text, { exact: true }).waitFor();
  };
  const fields = ['order_id', 'customer', 'created_at', 'order_total', 'shipping'].map((name) => ({ name }));
  const query = `/explore?q=${encodeURIComponent(JSON.stringify({ view: 'sales', fields, limit: ROWS }))}`;
  const runs = { runs: 5, warmUps: 1 };
  const start = await bench.median(() => open(`token=${token()}`, 'Explore Sales'), runs);
  const table = await bench.median(() => open(query, '50,000 rows'), runs);
  const gaps = await page.evaluate<number[]>(SCROLL);
  await browser.close();
  bench.table([
    { Work: 'Open the studio', ms: start },
    { Work: 'Open a link to 50,000 rows of 5 columns, cached', ms: table },
    { Work: 'A frame while scrolling them, median', ms: gaps[100] },
    { Work: 'A frame while scrolling them, 99th percentile', ms: gaps[197] },
  ]);
}
