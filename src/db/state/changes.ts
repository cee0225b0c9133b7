import {
  bigint,
  boolean,
  customType,
  doublePrecision,
  index,
  integer,
  json,
  type PgSchema,
  text,
  timestamp,
} from 'drizzle-orm/pg-core';

/** The moment of a database's history that something was computed from. `freshness/stamp.ts` compares them. */
export interface Stamp {
  /** Which transactions had committed, as the text of a `pg_snapshot`. */
  readonly snapshot: string;
  /** Names the server history that numbered those transactions. Stamps of different lineages cannot be compared. */
  readonly lineage: string;
  /** The catalog entries of what was read, which DDL changes. */
  readonly structure?: string;
  /** A digest of Postgres's write statistics for the relations whose changes are not logged. */
  readonly writeCounts?: string;
}

/** The catalog entries that a structure is made of. */
export interface CatalogObjects {
  /** Oids, in order. */
  readonly relations: readonly number[];
  /** Those of the relations that have partitions or can be given some. */
  readonly partitioned?: readonly number[];
  readonly functions: readonly number[];
  readonly enumLabels: boolean;
  readonly changeLog: boolean;
}

/** The stamp of a stored table's inputs, taken just before they were read. One from 0.1.0 has only `relations`. */
export interface InputsStamp extends Stamp {
  /** All that was read, down to partitions. */
  readonly relations: readonly { readonly schema: string; readonly name: string }[];
  /** Whether some of them are read inside a function, where no plan of the query shows them. */
  readonly readsInFunctions?: boolean;
  /** Changes when the query's views, functions, enum labels or partitions do, or when a table is swapped or altered. */
  readonly definition?: string;
  /** Why the query's result can change with no write that Baseview could notice, if it can. */
  readonly volatile?: string;
  /** What to ask of the database to see whether it has changed since. */
  readonly watched?: {
    readonly objects: CatalogObjects;
    /** The oids of the relations that only Postgres's statistics watch. */
    readonly counted: readonly number[];
    /** In milliseconds since 1970, by the database's clock. */
    readonly takenAt: number;
  };
}

export type TableProblem = 'REFRESH_FAILED' | 'SOURCE_UNREACHABLE';

const xid8 = customType<{ data: string }>({ dataType: () => 'xid8' });

export function changeTables(schema: PgSchema) {
  return {
    /** Only appended to, so that writers never wait for each other. */
    changeLog: schema.table(
      'change_log',
      {
        relation: text().notNull(),
        xid: xid8().notNull(),
        byTrigger: boolean('by_trigger').notNull().default(false),
        /** Filled only by the triggers of 0.1.0, until they are replaced, and never read. */
        rows: json(),
        /** For each logged column, a list of its old and new values in the changed rows; null if any row may have changed. */
        changed: json(),
        /** The length of those lists. */
        rowCount: integer('row_count'),
        loggedAt: timestamp('logged_at', { withTimezone: true }).notNull().defaultNow(),
      },
      (table) => [index('change_log_relation_xid').on(table.relation, table.xid)],
    ),
    /** The newest transaction pruned from the log, for each relation. */
    changeHorizons: schema.table('change_horizons', {
      relation: text().primaryKey(),
      xid: xid8().notNull(),
    }),
    rollupStates: schema.table('rollup_states', {
      /** The table that holds the rows. Its name ends in a hash of the definition. */
      storage: text().primaryKey(),
      rollup: text().notNull(),
      /** The relations under it, whose changes the log keeps until the rollup has taken them in. */
      relations: text().array().notNull(),
      /** The snapshot that the rows were computed in. */
      snapshot: text().notNull(),
      /** The structure of the tables under it, as of that snapshot. */
      structure: text().notNull(),
      /** Of its last whole rebuild: the snapshot, and the write statistics of its tables with `max_staleness`. */
      rebuildSnapshot: text('rebuild_snapshot'),
      writeCounts: text('write_counts'),
      rowCount: bigint('row_count', { mode: 'number' }).notNull(),
      refreshedAt: timestamp('refreshed_at', { withTimezone: true }).notNull(),
    }),
    /** How current each table that a run or replication fills is. */
    tableStatuses: schema.table('table_statuses', {
      table: text().primaryKey(),
      /** The instant up to which it was current with its input when it was last refreshed. */
      asOf: timestamp('as_of', { withTimezone: true }),
      /** Why its last refresh did not succeed, and how many in a row have not. */
      problem: text().$type<TableProblem>(),
      failures: integer().notNull().default(0),
    }),
    /** What was asked and how long it took, with no values. */
    queryShapes: schema.table('query_shapes', {
      id: text().primaryKey(),
      shape: json().notNull(),
      runs: bigint({ mode: 'number' }).notNull(),
      totalMs: doublePrecision('total_ms').notNull(),
      lastRunAt: timestamp('last_run_at', { withTimezone: true }).notNull(),
    }),
  };
}
