import type { DeclareCursorStmt, FetchStmt, Node, SelectStmt } from 'libpg-query';
import type { LiveModel } from '../../bind/generation.ts';
import type { Row } from '../../engine/api.ts';
import { environmentOf, type Login, type SessionEnvironment } from './environment.ts';
import { readOnly, refusal, type SqlStateError, unsupported } from './errors.ts';
import { MAX_TIMER_MS } from './limits.ts';
import { checkParameterSettings } from './parameters.ts';
import { type Outcome, type Portal, PortalRegistry, type Prepared } from './portals.ts';
import type { Description, Result, SelectRequest, SelectRunner } from './selects.ts';
import { SessionState } from './session-state.ts';
import { type Settings, settingName, statementTimeoutMs } from './settings.ts';
import type { Parsed } from './translate/parse.ts';
import { commandName } from './translate/subquery.ts';
import { TEXT } from './types.ts';

/** From Postgres's parsenodes.h. */
const CURSOR_BINARY = 0x1;
const CURSOR_HOLD = 0x20;
const NOT_OFFERED = ['EXPLAIN', 'COPY', 'PREPARE', 'EXECUTE', 'LISTEN'];
const ENDS_FAILURE = ['TRANS_STMT_COMMIT', 'TRANS_STMT_ROLLBACK', 'TRANS_STMT_ROLLBACK_TO'];

function resultOf(columns: Result['columns'], rows: readonly Row[]): Result {
  return { columns, rows, bytes: 0, warnings: [], rendered: (_, render) => render() };
}

function selectIn(node: Node | undefined): SelectStmt | undefined {
  if (node && 'DeclareCursorStmt' in node) return selectIn(node.DeclareCursorStmt.query);
  return node && 'SelectStmt' in node ? node.SelectStmt : undefined;
}

/** Runs one signed-in client's statements, whichever protocol brought them. */
export class Session {
  readonly state: SessionState;
  readonly registry = new PortalRegistry();
  readonly selects: SelectRunner;
  readonly #models: LiveModel;
  readonly #login: Login;
  readonly #warn: (warning: SqlStateError) => void;
  #seen: { readonly environment: SessionEnvironment; readonly set: Settings } | undefined;
  #running: AbortController | undefined;

  constructor(login: Login, models: LiveModel, selects: SelectRunner, warn: (warning: SqlStateError) => void) {
    this.#login = login;
    this.#models = models;
    this.selects = selects;
    this.state = new SessionState(this.registry, warn);
    this.#warn = warn;
    checkParameterSettings(login.settings, this.environment.access);
  }

  /** Follows the model and the settings. It fails if a reload has left the caller with no profile. */
  get environment(): SessionEnvironment {
    const generation = this.#models.current();
    const set = this.state.settings;
    if (this.#seen?.environment.generation !== generation || this.#seen.set !== set) {
      this.#seen = { environment: environmentOf(generation, this.#login, set), set };
    }
    return this.#seen.environment;
  }

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  cancel(cause = 'user request'): void {
    this.#running?.abort(refusal('57014', `canceling statement due to ${cause}`));
  }

  checkNotFailed(node: Node | undefined): void {
    if (this.state.status !== 'E' || !node) return;
    if ('TransactionStmt' in node && ENDS_FAILURE.includes(node.TransactionStmt.kind ?? '')) return;
    const message = 'current transaction is aborted, commands ignored until end of transaction block';
    throw refusal('25P02', message, 'Send ROLLBACK.');
  }

  async execute(parsed: Parsed, portal: Portal): Promise<Outcome> {
    const { node } = parsed;
    const select = selectIn(node);
    if (!select) return this.#command(node);
    const result = await this.#cancellable(parsed, select, (request) => this.selects.run(request, portal.parameters));
    this.registry.holdRows(result);
    for (const warning of result.warnings) this.#warn(warning);
    const outcome = { tag: 'SELECT', result };
    return 'DeclareCursorStmt' in node ? this.#declare(node.DeclareCursorStmt, { ...portal, outcome }) : outcome;
  }

  async describe({ parsed, declared }: Prepared): Promise<Description> {
    const node = parsed?.node;
    const select = selectIn(node);
    if (parsed && select) {
      const description = await this.#cancellable(parsed, select, (request) =>
        this.selects.describe(request, declared),
      );
      return 'SelectStmt' in parsed.node ? description : { ...description, columns: undefined };
    }
    const parameters = declared.map((type) => type ?? TEXT);
    if (node && 'VariableShowStmt' in node)
      return { parameters, columns: this.#show(node.VariableShowStmt.name).columns };
    const cursor = node && 'FetchStmt' in node && !node.FetchStmt.ismove ? node.FetchStmt.portalname : undefined;
    return {
      parameters,
      columns: cursor === undefined ? undefined : this.registry.portal(cursor).outcome?.result?.columns,
    };
  }

  async #cancellable<Value>(
    { id }: Parsed,
    select: SelectStmt,
    work: (request: SelectRequest) => Promise<Value>,
  ): Promise<Value> {
    const { environment } = this;
    this.#running = new AbortController();
    const { signal } = this.#running;
    const timeoutMs = Math.min(statementTimeoutMs(environment.settings), MAX_TIMER_MS);
    const timer = timeoutMs ? setTimeout(() => this.cancel('statement timeout'), timeoutMs) : undefined;
    try {
      return await work({ id, select, environment, context: { caller: this.#login.caller, signal } });
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearTimeout(timer);
      this.#running = undefined;
    }
  }

  #command(node: Node): Outcome {
    const { state, registry } = this;
    if ('VariableSetStmt' in node) {
      return {
        tag: state.set(node.VariableSetStmt, (added) => checkParameterSettings(added, this.environment.access)),
      };
    }
    if ('VariableShowStmt' in node) return { tag: 'SHOW', result: this.#show(node.VariableShowStmt.name) };
    if ('FetchStmt' in node) return this.#fetch(node.FetchStmt);
    if ('UnlistenStmt' in node) return { tag: 'UNLISTEN' };
    if ('TransactionStmt' in node) return { tag: state.control(node.TransactionStmt) };
    if ('ClosePortalStmt' in node) {
      const { portalname } = node.ClosePortalStmt;
      if (portalname) registry.close(portalname);
      else registry.closeAll({ keepHeld: false });
      return { tag: 'CLOSE CURSOR' };
    }
    if ('DeallocateStmt' in node) {
      const { name } = node.DeallocateStmt;
      if (name) registry.deallocate(name);
      else registry.deallocateAll();
      return { tag: name ? 'DEALLOCATE' : 'DEALLOCATE ALL' };
    }
    if ('DiscardStmt' in node) return this.#discard(node.DiscardStmt.target ?? '');
    const command = commandName(node);
    throw NOT_OFFERED.includes(command) ? unsupported(command) : readOnly(command);
  }

  #discard(target: string): Outcome {
    if (target === 'DISCARD_ALL') {
      this.state.resetAll();
      this.registry.closeAll({ keepHeld: false });
      this.registry.deallocateAll();
    }
    return { tag: target.replace('_', ' ') };
  }

  #show(given = ''): Result {
    const { settings } = this.environment;
    const columns = (...names: string[]): Result['columns'] => names.map((name) => ({ name, type: TEXT }));
    if (given === 'all') return resultOf(columns('name', 'setting'), Object.entries(settings));
    const name = settingName(given);
    return resultOf(columns(name), [[settings[name] ?? null]]);
  }

  #declare({ portalname = '', options = 0 }: DeclareCursorStmt, cursor: Portal): Outcome {
    const held = Boolean(options & CURSOR_HOLD);
    if (options & CURSOR_BINARY) throw unsupported('a BINARY cursor', 'Leave out BINARY.');
    if (!held && this.state.status === 'I') {
      throw refusal(
        '25P01',
        'DECLARE CURSOR can only be used in transaction blocks',
        'Send BEGIN first, or add WITH HOLD.',
      );
    }
    this.registry.open(portalname, {
      ...cursor,
      statement: { ...cursor.statement, describedTypes: undefined },
      formats: [],
      held,
    });
    return { tag: 'DECLARE CURSOR' };
  }

  #fetch({ portalname = '', direction, howMany, ismove }: FetchStmt): Outcome {
    const count = Number(howMany ?? 0);
    if (direction !== 'FETCH_FORWARD' || count < 1)
      throw unsupported('moving a cursor other than forward', 'Use FETCH FORWARD.');
    const cursor = this.registry.portal(portalname);
    const result = cursor.outcome?.result;
    if (!result) throw refusal('55000', `portal "${portalname}" has no rows to fetch`);
    const rows = result.rows.slice(cursor.position, cursor.position + count);
    cursor.position += rows.length;
    return ismove ? { tag: `MOVE ${rows.length}` } : { tag: 'FETCH', result: resultOf(result.columns, rows) };
  }
}
