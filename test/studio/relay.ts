import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { afterFile } from '../support/cleanup.ts';

/** The network between the browser and a server on this machine. It can go silent, as a lost route does. */
export async function relayTo(url: string) {
  const sockets = new Set<Socket>();
  let isSilent = false;
  const relay = createServer((near) => {
    const far = connect(Number(new URL(url).port), '127.0.0.1');
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('data', (bytes) => isSilent || to.write(bytes));
      from.on('error', () => to.destroy());
      from.on('close', () => to.end());
    }
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const hangUp = () => {
    for (const socket of sockets) socket.destroy();
  };
  afterFile(() => {
    relay.close();
    hangUp();
  });
  return {
    url: `http://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    goSilent() {
      isSilent = true;
    },
    comeBack() {
      isSilent = false;
      hangUp();
    },
  };
}
