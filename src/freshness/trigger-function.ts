// The function behind the triggers of a tracked table. It runs in the application's own statements, so it must be cheap
// and must never fail. Its one argument is the name under which it logs, which for a partition is that of the whole table.
import { createHash } from 'node:crypto';
import { quoteLiteral, quoteName } from '../sql/print.ts';

export const FUNCTION_PREFIX = 'track_changes_';

/** A statement that changes more rows than this is logged as having changed any of them. */
const MAX_LOGGED_ROWS = 100_000;
/** `json_build_object` takes no more. Readers see which columns an entry lacks. */
const MAX_LOGGED_COLUMNS = 50;

export interface TriggerFunction {
  /** It ends in a hash of the body, so the name alone shows whether a trigger is up to date. */
  readonly name: string;
  readonly creation: readonly string[];
}

/** What the function has to allow for in the table that it is put on. */
export interface TriggerTarget {
  /** False if its triggers have no transition tables, so that every statement is logged as having changed any row. */
  readonly seesRows: boolean;
  readonly isPartitioned: boolean;
}

/** `columns` are those whose old and new values it logs. */
export function triggerFunction(
  stateSchema: string,
  columns: readonly string[],
  target: TriggerTarget,
): TriggerFunction {
  const logged = target.seesRows ? columns.slice(0, MAX_LOGGED_COLUMNS) : [];
  const body = functionBody(quoteName(stateSchema, 'change_log'), logged, target);
  const name = FUNCTION_PREFIX + createHash('sha256').update(body).digest('hex').slice(0, 20);
  const routine = `${quoteName(stateSchema, name)}()`;
  const creation = [
    // It runs as Baseview's role, since the application's own may not write to the log.
    `create or replace function ${routine} returns trigger language plpgsql security definer
     set search_path = pg_catalog, pg_temp as ${quoteLiteral(body)}`,
    `comment on function ${routine} is ${quoteLiteral(JSON.stringify(logged))}`,
    `revoke all on function ${routine} from public`,
  ];
  return { name, creation };
}

/** What a missing or altered column, schema or right raises, or values that do not fit in one list. */
const EXPECTED_ERRORS =
  'syntax_error_or_access_rule_violation or invalid_schema_name or program_limit_exceeded or data_exception';

/**
 * The application's write must go through whatever has become of a logged column or of Baseview's schema, so both are
 * looked at inside a block that catches errors. The log is written after that block, because a write inside it would use
 * up a subtransaction id for each of the application's statements.
 *
 * For a write of one row, nearly all the cost is in starting queries and expressions, so the usual way through has few.
 */
function functionBody(log: string, columns: readonly string[], { seesRows, isPartitioned }: TriggerTarget): string {
  // The cast is looked up when its statement is planned, and again if the log is altered.
  const mayLog = `has_column_privilege(${quoteLiteral(log)}::regclass, 'changed', 'insert')`;
  const askAlone = `may_log := ${mayLog};`;
  const collect = (...tables: string[]): string => collectChanged(columns, tables, mayLog);
  const byOperation = `if tg_op = 'INSERT' then ${collect('new_rows')}
    elsif tg_op = 'UPDATE' then ${collect('old_rows', 'new_rows')}
    elsif tg_op = 'DELETE' then ${collect('old_rows')}
    else ${askAlone}
    end if;`;
  return `
declare
  may_log boolean;
  total bigint;
  changed json;
  call_stack text;
begin
  begin
    ${seesRows ? byOperation : askAlone}
  exception when ${EXPECTED_ERRORS} then
    begin ${askAlone} exception when ${EXPECTED_ERRORS} then null; end;
  end;
  ${isPartitioned ? DISTRUST_MERGE : ''}
  if may_log and total is distinct from 0 then
    insert into ${log} (relation, xid, by_trigger, changed, row_count)
    values (tg_argv[0], pg_current_xact_id(), true, changed, total);
  end if;
  return null;
end`;
}

/**
 * The transition tables of an update leave out the rows that a MERGE moves to another partition. So an update that may be
 * part of a MERGE is logged as having changed any row. A prepared statement or an SQL function does not show its text.
 */
const DISTRUST_MERGE = `if tg_op = 'UPDATE' then
    get diagnostics call_stack = pg_context;
    if (current_query() !~* '[[:<:]](merge|execute)[[:>:]]' and call_stack !~* '[[:<:]]merge[[:>:]]|(^|[^g])SQL function') is not true then
      changed := null;
      total := null;
    end if;
  end if;`;

/**
 * A statement that counts the changed rows in `total`, and puts their values in `changed` unless there are too many. A
 * list for each column costs a writer far less than an object for each row would.
 */
function collectChanged(columns: readonly string[], tables: readonly string[], mayLog: string): string {
  const most = columns.length > 0 ? MAX_LOGGED_ROWS * tables.length : 0;
  const listOf = (value: string): string =>
    `array(${tables.map((table) => `select ${value} from ${table} t`).join(' union all ')} limit ${most + 1})`;
  const lists = columns.length > 0 ? columns.map((column) => listOf(`t.${quoteName(column)}`)) : [listOf('1')];
  const members = columns.map((column, place) => `${quoteLiteral(column)}, r.list${place}`);
  return `select ${mayLog}, cardinality(r.list0), case when cardinality(r.list0) <= ${most} then json_build_object(${members}) end
    into may_log, total, changed from (select ${lists.map((list, place) => `${list} as list${place}`)} offset 0) r;`;
}
