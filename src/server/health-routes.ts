import type { FastifyInstance } from 'fastify';
import type { Database } from '../db/database.ts';

export interface Readiness {
  phase: 'starting' | 'serving' | 'stopping';
  /** While this is set, queries wait for it. */
  starting?: Promise<unknown>;
}

export function registerHealth(app: FastifyInstance, { database }: { database: Database }, readiness: Readiness): void {
  app.get('/healthz', (_request, reply) => reply.send('ok\n'));
  app.get('/readyz', async (_request, reply) => {
    if (readiness.phase !== 'serving') return reply.code(503).send(`${readiness.phase}\n`);
    return (await database.isUp()) ? 'ready\n' : reply.code(503).send('the database does not answer\n');
  });
}
