import { LRUCache } from 'lru-cache';
import type { Generation } from '../bind/generation.ts';
import type { Database } from '../db/database.ts';
import { sharedUntilSent } from './probe.ts';
import { createReadsFinder, type Reads } from './reads.ts';
import { textRows } from './text-query.ts';
import { expectedStructure, parseVersions, type Versions, versionsStatement } from './versions.ts';

/** What some statements read, and the way to ask whether it has changed. */
export interface Tracked {
  readonly reads: Reads;
  /** Locks the tables against a truncate or rewrite, after which an older snapshot would find them empty. */
  readonly lock: string | undefined;
  readonly versionsStatement: string;
  /** False if every source may be stale, so that age alone decides. */
  readonly needsProbe: boolean;
  /** The versions as of some moment after this call. */
  probe(): Promise<Versions>;
}

export interface Tracker {
  track(statements: readonly string[]): Promise<Tracked>;
  /** Set once the catalog is seen to differ from what this tracker has learned; make another then. */
  outdated: boolean;
}

const REMEMBERED_CHARACTERS = 8_000_000;

export function createTracker(database: Database, generation: Generation): Tracker {
  const finder = createReadsFinder(database, generation);
  const byStatements = new LRUCache<string, Promise<Tracked>>({
    maxSize: REMEMBERED_CHARACTERS,
    sizeCalculation: (_, key) => key.length + 500,
  });
  /** Statements that read the same relations share their probes. */
  const probes = new LRUCache<string, () => Promise<Versions>>({ max: 1000 });
  const currentSnapshot = sharedUntilSent(() => textRows(database.reader, 'select pg_current_snapshot()'));

  function createProbe(statement: string, structure: string): () => Promise<Versions> {
    let last: Versions | undefined;
    const read = sharedUntilSent(async () => {
      last = parseVersions((await textRows(database.reader, statement))[0]);
      if (last.structure !== structure) tracker.outdated = true;
      return last;
    });
    return async () => {
      const known = last;
      return known && (await currentSnapshot())[0]?.[0] === known.snapshot.text ? known : read();
    };
  }

  async function learn(statements: readonly string[]): Promise<Tracked> {
    const reads = await finder.find(statements);
    const statement = versionsStatement(reads, database.schemas.state);
    const probe = probes.get(statement) ?? createProbe(statement, expectedStructure(reads));
    probes.set(statement, probe);
    const needsProbe = reads.userFunctions.length > 0 || reads.sources.some(({ notice }) => notice !== 'age');
    return { reads, lock: lockStatement(reads), versionsStatement: statement, needsProbe, probe };
  }

  const tracker: Tracker = {
    outdated: false,
    track(statements) {
      const key = statements.join('\0');
      let tracked = byStatements.get(key);
      if (!tracked) {
        tracked = learn(statements);
        byStatements.set(key, tracked);
        tracked.catch(() => byStatements.delete(key));
      }
      return tracked;
    },
  };
  return tracker;
}

export function lockStatement({ sources }: Reads): string | undefined {
  const tables = sources.filter(({ facts }) => facts.canLock).map(({ key }) => key);
  return tables.length === 0 ? undefined : `lock ${tables.join(', ')} in access share mode`;
}
