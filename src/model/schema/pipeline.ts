import { z } from 'zod';
import { duration, names, oneOrMany, sqlText, word } from './common.ts';
import { exportSchema, fileKeys } from './files.ts';

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);

/** How a source's column names become the table's. */
const namingKeys = {
  rename: z.record(word, word).optional(),
  prefix: word.optional(),
};

const commandLine = word
  .regex(/^[^"'|&;<>$`]*$/, 'no shell reads a command, so write it as a list, such as [python3, fetch.py, "two words"]')
  .transform((line) => line.trim().split(/\s+/));

export const loadEntrySchema = z
  .strictObject({
    source: word.optional(),
    table: word.optional(),
    sql: word.optional(),
    file: word.optional(),
    /** A program and its arguments. */
    command: z.union([z.array(scalar).min(1), commandLine]).optional(),
    /** The tables that a command is given as files. */
    inputs: names.optional(),
    /** The entry's `_source`, where the default will not do. */
    name: word.optional(),
    ...namingKeys,
    ...fileKeys,
  })
  .superRefine((entry, context) => {
    const given = (...keys: (keyof typeof entry)[]): number => keys.filter((key) => entry[key] !== undefined).length;
    if (given('source', 'file', 'command') !== 1) {
      context.addIssue('a load takes exactly one of "source", "file" and "command"');
    } else if (given('table', 'sql') !== given('source')) {
      context.addIssue('a load from a "source" takes either "table" or "sql", and other loads take neither');
    } else if (given('inputs') > given('command')) {
      context.addIssue('only a "command" takes "inputs"');
    }
  });

/** One entry, or a list of them to make a union of. */
export const loadSchema = oneOrMany(loadEntrySchema).refine((entries) => entries.length > 0, 'expected a load');

const THRESHOLD = /^\s*(>=|<=|!=|<>|>|<|=)\s*(\d+)\s*$/;

const threshold = z
  .string()
  .regex(THRESHOLD, 'expected a comparison with a number of rows, such as "> 10"')
  .transform((written) => {
    const [, operator, count] = THRESHOLD.exec(written) ?? [];
    return { operator: operator as '>=' | '<=' | '!=' | '<>' | '>' | '<' | '=', count: Number(count) };
  });

export const TEST_KINDS = ['unique', 'not_null', 'accepted_values', 'relationships', 'freshness', 'sql'] as const;

const testSchema = z
  .strictObject({
    name: word.optional(),
    unique: names.optional(),
    not_null: names.optional(),
    accepted_values: z.strictObject({ column: word, values: z.array(scalar).min(1) }).optional(),
    relationships: z.strictObject({ column: names, to: word, field: names.optional() }).optional(),
    freshness: z
      .strictObject({ column: word, warn_after: duration.optional(), error_after: duration.optional() })
      .refine((test) => (test.warn_after ?? test.error_after) !== undefined, 'expected "warn_after" or "error_after"')
      .optional(),
    sql: word.optional(),
    warn_if: threshold.optional(),
    error_if: threshold.optional(),
  })
  .refine(
    (test) => TEST_KINDS.filter((kind) => test[kind] !== undefined).length === 1,
    `a test takes exactly one of ${TEST_KINDS.join(', ')}`,
  );

/** As `distribute_by`, it asks for a copy of the table on every node. */
export const REFERENCE = 'reference';

/** The keys that a source's `defaults` can give to every table that it onboards. */
const loadingKeys = {
  incremental: z
    .union([z.literal('changes'), z.strictObject({ cursor: word, lookback: duration.optional() })])
    .optional(),
  deletes: z.boolean().optional(),
  history: z.boolean().optional(),
  snapshot: z.enum(['daily', 'weekly', 'monthly']).optional(),
  late_arriving: z.boolean().optional(),
  on_schema_change: z.enum(['append_new_columns', 'sync_all_columns', 'ignore', 'fail']).optional(),
  live: z.boolean().optional(),
  refresh: z.enum(['auto', 'manual']).optional(),
  distribute_by: word
    .optional()
    .describe('On Citus, the column to shard it by, or "reference" for a copy on every node.'),
  timeout: duration.optional().describe('How long its build may go without progress. The default is 10 minutes.'),
  tags: names.optional(),
  ...namingKeys,
};

/** The keys of a table that Baseview fills. */
export const pipelineTableKeys = {
  load: loadSchema.optional(),
  /** For a webhook table, the rows from before its first event. */
  backfill: loadSchema.optional(),
  sql: word.optional(),
  query: z
    .strictObject({
      view: word,
      fields: z.array(z.union([word.transform((name) => ({ name })), z.looseObject({ name: word })])).min(1),
      where: z.record(z.string(), z.unknown()).optional(),
      having: z.record(z.string(), z.unknown()).optional(),
      with: z.record(z.string(), z.unknown()).optional(),
    })
    .optional(),
  materialize: z.enum(['view', 'table']).optional(),
  on_conflict: z.enum(['fail', 'first']).optional(),
  /** The values of a placeholder row. */
  defaults: z.record(word, sqlText.nullable()).optional(),
  tests: z.array(testSchema).optional(),
  export: exportSchema.optional(),
  ...loadingKeys,
};

export const sourceSchema = z
  .strictObject({
    type: z.enum(['postgres', 'mysql']),
    url_env: word.optional(),
    urls_env: word.optional(),
    /** Patterns such as `public.*`. */
    tables: names.optional(),
    defaults: z.strictObject(loadingKeys).optional(),
  })
  .refine(
    (source) => (source.url_env === undefined) !== (source.urls_env === undefined),
    'a source takes either "url_env" or "urls_env"',
  );

export const selectorSchema = z.strictObject({
  select: names.optional(),
  exclude: names.optional(),
  schedule: word.optional(),
});

export type LoadEntry = z.output<typeof loadEntrySchema>;
export type TestConfig = z.output<typeof testSchema>;
export type Threshold = z.output<typeof threshold>;
export type SourceConfig = z.output<typeof sourceSchema>;
export type SelectorConfig = z.output<typeof selectorSchema>;
