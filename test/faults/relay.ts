// A TCP proxy in front of Postgres, which can fail as networks do.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { afterFile } from '../support/index.ts';

interface Link {
  readonly ends: readonly Socket[];
  /** For good: nothing more passes either way, and neither end is told that the other has closed. */
  lose(): void;
}

export async function startRelay(port: number) {
  const links = new Set<Link>();
  let silent = false;
  let fatal: { text: RegExp; onLost(): void } | undefined;

  function join(near: Socket, far: Socket) {
    let lost = false;
    const lose = () => {
      lost = true;
    };
    const link = { ends: [near, far], lose };
    links.add(link);
    near.on('data', (data) => {
      if (!fatal?.text.test(data.toString('latin1'))) return;
      fatal.onLost();
      fatal = undefined;
      link.lose();
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      from
        .on('data', (data) => lost || to.write(data))
        .on('end', () => lost || to.end())
        .on('error', () => lost || to.destroy())
        .on('close', () => to.destroyed && links.delete(link));
    }
  }

  const relay = createServer({ noDelay: true, allowHalfOpen: true }, (near) => {
    if (silent) links.add({ ends: [near.on('error', () => {})], lose() {} });
    else join(near, connect({ port, host: '127.0.0.1', noDelay: true, allowHalfOpen: true }));
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');

  function cut() {
    for (const { ends } of links) for (const end of ends) end.destroy();
    links.clear();
  }

  function loseOpenConnections() {
    for (const link of links) link.lose();
  }

  afterFile(() => [relay.close(), cut()]);
  const address = `127.0.0.1:${(relay.address() as AddressInfo).port}`;
  return {
    address,
    url: `postgres://postgres@${address}/postgres`,
    cut,
    loseOpenConnections,
    /** Loses only the next connection to send this text, as it does. */
    loseOneAt: (text: RegExp) =>
      new Promise<void>((onLost) => {
        fatal = { text, onLost };
      }),
    /** New connections hear nothing either, until `restore`. */
    silence() {
      silent = true;
      loseOpenConnections();
    },
    restore() {
      silent = false;
    },
  };
}

export type Relay = Awaited<ReturnType<typeof startRelay>>;
