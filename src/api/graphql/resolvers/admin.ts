import { badQuery } from '../../../query/errors.ts';
import { listDeliveries, listSetAside, listWebhooks, readBody } from '../../admin/deliveries.ts';
import { findRun, listPipelineTables, listRuns, listTestOutcomes } from '../../admin/pipeline.ts';
import { listRollups } from '../../admin/rollups.ts';
import type { Session } from '../session.ts';

const LONGEST_PAGE = 500;

interface Page {
  readonly limit: number;
}

interface BuildArguments {
  readonly select?: string[] | null;
  readonly exclude?: string[] | null;
  readonly selector?: string | null;
  readonly fullRefresh?: boolean | null;
}

/** The root fields that only an admin's schema has. */
export function adminRoots({ services, generation, context, log }: Session) {
  const { database, builder, webhooks, rollups, env } = services;
  const record = (mutation: string, given: object): void =>
    log.info({ caller: context.caller.subject, mutation, ...given }, 'mutation');
  return {
    admin: {
      modelProblems: () => services.models.problems(),
      tables: () => listPipelineTables(database, generation),
      runs: (page: Page) => listRuns(database, checked(page)),
      tests: () => listTestOutcomes(database, generation),
      slots: () => services.slots(),
      columnCopies: () => services.copies?.statuses() ?? [],
      webhooks: () => listWebhooks(database, generation, env),
      rollups: () => listRollups(database, generation, rollups?.failures),
      eventBody: (given: { delivery: string }) => readBody(database, given),
      deliveries: (page: Page) => listDeliveries(database, checked(page)),
      setAside: (page: Page) => listSetAside(database, checked(page)),
    },
    async build({ select, exclude, selector, fullRefresh }: BuildArguments) {
      const options = {
        select: select ?? undefined,
        exclude: exclude ?? undefined,
        selector: selector ?? undefined,
        fullRefresh: fullRefresh ?? undefined,
      };
      record('build', options);
      const { runId } = await required(builder).build({ ...options, trigger: 'api' });
      return findRun(database, runId);
    },
    async replay({ table }: { table: string }) {
      record('replay', { table });
      await required(webhooks).replay(table);
      return true;
    },
    retry({ table, deliveries }: { table: string; deliveries?: string[] | null }) {
      record('retry', { table });
      return required(webhooks).retry(table, deliveries);
    },
  };
}

function required<Service>(service: Service | undefined): Service {
  if (service) return service;
  throw badQuery('A mutation needs a running server. Use "baseview build" or "baseview replay".');
}

function checked(page: Page): Page {
  if (page.limit < 0 || page.limit > LONGEST_PAGE) throw badQuery(`limit must be from 0 to ${LONGEST_PAGE}.`);
  return page;
}
