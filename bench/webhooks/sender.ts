import { connect } from 'node:net';

export interface Request {
  readonly headers: string;
  readonly body: Buffer;
}

/**
 * Posts `count` requests, one at a time on each connection, and fails on any reply but an empty 202.
 * It writes to sockets itself, since an HTTP client would take more of the machine than the server being measured.
 */
export async function post(url: string, connections: number, count: number, request: (n: number) => Request) {
  const { hostname, port, pathname } = new URL(url);
  const start = `POST ${pathname} HTTP/1.1\r\nhost: ${hostname}\r\ncontent-type: application/json\r\n`;
  let sent = 0;
  const lane = () =>
    new Promise<void>((resolve, reject) => {
      const socket = connect({ host: hostname, port: Number(port), noDelay: true }, next).on('error', reject);
      function next(): void {
        if (sent >= count) return void socket.end(resolve);
        const { headers, body } = request(sent++);
        socket.write(Buffer.concat([Buffer.from(`${start}content-length: ${body.length}\r\n${headers}\r\n`), body]));
      }
      socket.on('data', (reply) => {
        if (reply.toString('latin1', 9, 12) === '202') next();
        else socket.destroy(new Error(`The server answered ${reply}`));
      });
    });
  await Promise.all(Array.from({ length: connections }, lane));
}
