import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';

/** Under the 30 seconds that Kubernetes allows between asking a process to stop and killing it. */
export const DRAIN_MS = 25_000;
/** How long a connection that was just opened has to begin its request. */
const SILENT_MS = 500;
const SWEEP_MS = 50;

/** Call before listening. Returns a function that stops listening and waits for the requests in progress. */
export function drainer(app: FastifyInstance): () => Promise<void> {
  const { server } = app;
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));

  // Browsers and load balancers connect ahead of need, and Node does not count such a connection as idle.
  function closeSilent(): void {
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
  }

  return async () => {
    const timers = [
      // A kept-alive connection would otherwise stay open long after its last answer.
      setInterval(() => server.closeIdleConnections(), SWEEP_MS),
      setTimeout(closeSilent, SILENT_MS),
      setTimeout(() => server.closeAllConnections(), DRAIN_MS),
    ];
    await app.close().finally(() => timers.forEach(clearTimeout));
  };
}
