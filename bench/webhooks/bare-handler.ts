// The baseline: one INSERT for each request. It checks no signature, reads no JSON and drops no repeat.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import postgres from 'postgres';

const sql = postgres(process.env.DATABASE_URL ?? '', { onnotice: () => {} });
await sql`create table if not exists bare_events (id bigint generated always as identity primary key, body text)`;

const server = createServer((request, response) => {
  const chunks: Buffer[] = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', async () => {
    await sql`insert into bare_events (body) values (${Buffer.concat(chunks).toString()})`;
    response.writeHead(202, { 'content-length': 0 }).end();
  });
});
server.listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));
process.on('disconnect', () => process.exit());
