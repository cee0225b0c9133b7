import {
  bigint,
  boolean,
  doublePrecision,
  index,
  integer,
  jsonb,
  type PgSchema,
  primaryKey,
  text,
  timestamp,
} from 'drizzle-orm/pg-core';
import type { InputsStamp } from './changes.ts';

export type StepStatus = 'RUNNING' | 'SUCCEEDED' | 'FAILED' | 'SKIPPED';
export type TestStatus = 'PASSED' | 'WARNED' | 'FAILED';

/** Something that a step has to tell. A note is worth knowing although nothing is wrong. */
export interface StepMessage {
  readonly level: 'ERROR' | 'WARNING' | 'NOTE';
  readonly text: string;
  /** The name of the test that it is about. */
  readonly test?: string;
}

/** How far one source of a table has been read. */
export interface SourceState {
  /** The source's columns when it was read. If they change, it is read again in full. */
  readonly columns: string;
  /** The highest value of the cursor, as text. */
  readonly watermark?: string;
  /** Whatever else its reader needs to go on from there. */
  readonly position?: string;
  /** Its columns that are stored under other names. */
  readonly renamed?: readonly (readonly [original: string, name: string])[];
  /** The column name that each header of a file has been given, so that it never moves. */
  readonly headerNames?: readonly (readonly [header: string, name: string])[];
}

const instant = (column: string) => timestamp(column, { withTimezone: true });

export function buildTables(schema: PgSchema) {
  const buildRuns = schema.table('build_runs', {
    id: integer().primaryKey().generatedAlwaysAsIdentity(),
    trigger: text().notNull(),
    status: text().$type<StepStatus>().notNull(),
    startedAt: instant('started_at').notNull().defaultNow(),
    /** Moves while the run is alive, which tells a killed run from a slow one. */
    seenAt: instant('seen_at').notNull().defaultNow(),
    finishedAt: instant('finished_at'),
  });
  return {
    buildRuns,
    buildSteps: schema.table(
      'build_steps',
      {
        runId: integer('run_id')
          .notNull()
          .references(() => buildRuns.id, { onDelete: 'cascade' }),
        table: text().notNull(),
        position: integer().notNull(),
        status: text().$type<StepStatus>().notNull(),
        rows: bigint({ mode: 'number' }),
        durationMs: doublePrecision('duration_ms'),
        messages: jsonb().$type<readonly StepMessage[]>().notNull().default([]),
      },
      (step) => [
        primaryKey({ columns: [step.runId, step.table] }),
        index('build_steps_table').on(step.table, step.runId),
      ],
    ),
    /** One row for each load and derived table, which commits with that table's rows. */
    builtTables: schema.table('built_tables', {
      table: text().primaryKey(),
      /** A hash of everything in the model that decides its rows. */
      definition: text().notNull(),
      /** What a derived table read. */
      inputs: jsonb().$type<InputsStamp>(),
      /** False from when its rows are written until its tests have passed. */
      passed: boolean().notNull(),
      sources: jsonb().$type<Record<string, SourceState>>().notNull(),
      /** Columns of a file that have had no value yet, and so have no type of their own. */
      blankColumns: jsonb('blank_columns').$type<string[]>().notNull(),
      builtAt: instant('built_at').notNull(),
    }),
    /** The webhook tables whose `backfill` has been read. */
    backfills: schema.table('backfills', {
      table: text().primaryKey(),
      /** A hash of the `backfill` entries. When they change, they are read again. */
      definition: text().notNull(),
    }),
    /** How far a table's snapshots have been taken. A row commits with the snapshots that it describes. */
    snapshotStates: schema.table('snapshot_states', {
      table: text().primaryKey(),
      /** A hash of the interval and the open period, so it changes when a new period begins. */
      definition: text().notNull(),
      inputs: jsonb().$type<InputsStamp>().notNull(),
      /** The highest `_version_id` of the table's history that the snapshots reflect. */
      newestVersion: text('newest_version'),
    }),
    /** The servers that have loaded a model, and have not stopped as far as anybody knows. */
    servers: schema.table('servers', {
      id: text().primaryKey(),
      machine: text().notNull(),
      pid: integer().notNull(),
      /** A hash for each table of the data schema that its model defines. */
      definitions: jsonb().$type<Record<string, string>>().notNull(),
      loadedAt: instant('loaded_at').notNull(),
    }),
    /** The tables that some server defines differently from how they are stored. */
    definitionConflicts: schema.table('definition_conflicts', {
      table: text().primaryKey(),
      raisedAt: instant('raised_at').notNull().defaultNow(),
    }),
    /** The tables that a source had when it last answered, each as the parts of its name. */
    sourceTables: schema.table('source_tables', {
      source: text().primaryKey(),
      tables: jsonb().$type<string[][]>().notNull(),
    }),
    testOutcomes: schema.table(
      'test_outcomes',
      {
        table: text().notNull(),
        position: integer().notNull(),
        name: text().notNull(),
        status: text().$type<TestStatus>().notNull(),
        failures: bigint({ mode: 'number' }),
        message: text(),
        /** Some of the rows at fault, as JSON text, so that numbers keep every digit. */
        failingRows: text('failing_rows'),
        /** Whether the failure kept new rows out of a table. */
        heldBack: boolean('held_back').notNull().default(false),
        ranAt: instant('ran_at').notNull().defaultNow(),
      },
      (outcome) => [primaryKey({ columns: [outcome.table, outcome.position] })],
    ),
    /** When each schedule is next due. Of several servers, the one that advances this time does the run. */
    scheduleTurns: schema.table('schedule_turns', {
      selector: text().primaryKey(),
      dueAt: instant('due_at').notNull(),
    }),
  };
}
