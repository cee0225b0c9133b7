import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { signedRequest } from '../../src/pipeline/webhooks/github-samples.ts';
import type { Bench } from '../bench.ts';
import { CONNECTIONS, click, MODEL, SECRET } from '../webhooks/events.ts';
import { post, type Request } from '../webhooks/sender.ts';

/** GitHub's example payloads, about 24 kB each, as events of 1,000 pull requests. */
function pullRequests(): (n: number) => Request {
  const webhooks: { name: string; examples: { pull_request: object }[] }[] = createRequire(import.meta.url)(
    '@octokit/webhooks-examples',
  );
  const examples = webhooks.find(({ name }) => name === 'pull_request')?.examples ?? [];
  const signed = Array.from({ length: 1000 }, (_, id) => {
    const example = examples[id % examples.length];
    const payload = { ...example, pull_request: { ...example?.pull_request, id } };
    const { headers, body } = signedRequest({ type: 'pull_request', payload }, SECRET);
    return {
      headers: `x-github-event: pull_request\r\nx-hub-signature-256: ${headers['x-hub-signature-256']}\r\n`,
      body: Buffer.from(body),
    };
  });
  return (n) => {
    const { headers, body } = signed[n % signed.length] as Request;
    return { headers: `${headers}x-github-delivery: ${randomUUID()}\r\n`, body };
  };
}

export async function run(bench: Bench): Promise<void> {
  const files = { 'semantic/github.yml': readFileSync(new URL('../../semantic/github.yml', import.meta.url)) };
  const project = await bench.project({ model: MODEL, files, env: { SECRET, GITHUB_WEBHOOK_SECRET: SECRET } });
  const server = await bench.serve(project);
  const bare = fork(new URL('../webhooks/bare-handler.ts', import.meta.url), {
    env: { ...process.env, DATABASE_URL: project.url },
  });
  const [barePort] = await once(bare, 'message');
  const pull = pullRequests();
  const cases = [
    { name: 'Small events', webhook: 'app', request: click, count: 50_000, query: 'clicks { rows { n } }' },
    {
      name: "Pull requests, the GitHub model's columns",
      webhook: 'github',
      request: pull,
      count: 5000,
      query: 'pull_requests { rows { n: pull_request_count } }',
    },
    { name: 'Pull requests, every value', webhook: 'wide', request: pull, count: 2000, query: 'wide { rows { n } }' },
  ];

  const rows = [];
  for (const { name, webhook, request, count, query } of cases) {
    const [ours, theirs] = [`${server.url}/webhooks/${webhook}`, `http://127.0.0.1:${barePort}/`];
    for (const url of [theirs, ours]) await post(url, CONNECTIONS, count / 5, request);
    await server.rows(query);
    const bareMs = await bench.timed(() => post(theirs, CONNECTIONS, count, request));
    const acknowledgedMs = await bench.timed(() => post(ours, CONNECTIONS, count, request));
    const queryMs = await bench.timed(() => server.rows(query));
    rows.push({
      Events: name,
      'Bare INSERT, a second': (count / bareMs) * 1000,
      'Acknowledged in a burst, a second': (count / acknowledgedMs) * 1000,
      Ratio: bareMs / acknowledgedMs,
      'Can be queried, a second': (count / (acknowledgedMs + queryMs)) * 1000,
      'Ratio until then': bareMs / (acknowledgedMs + queryMs),
    });
  }
  bare.disconnect();
  bench.table(rows);
}
