import type { TransactionStmt, VariableSetStmt } from 'libpg-query';
import { readOnly, refusal, type SqlStateError, unsupported } from './errors.ts';
import { MAX_SAVEPOINTS } from './limits.ts';
import type { PortalRegistry } from './portals.ts';
import { type Settings, settingName, withSetting } from './settings.ts';
import type { TransactionStatus } from './wire/backend.ts';

interface Values {
  /** In force now. */
  readonly current: Settings;
  /** To be kept when the transaction commits, which leaves out SET LOCAL. */
  readonly lasting: Settings;
}

const NOTHING_SET: Values = { current: {}, lasting: {} };
const ONE_SNAPSHOT = /"(repeatable read|serializable)"/i;

function settingValue({ args = [] }: VariableSetStmt): string {
  const words = args.map((arg) => {
    if (!('A_Const' in arg)) throw unsupported('this form of SET', 'Give the value as a quoted string.');
    const { sval, fval, ival } = arg.A_Const;
    return sval?.sval ?? fval?.fval ?? String(ival?.ival ?? 0);
  });
  return words.join(', ');
}

/** What BEGIN and SET change. Nothing is ever written, so a transaction is only the scope of settings and cursors. */
export class SessionState {
  status: TransactionStatus = 'I';
  #values = NOTHING_SET;
  /** The first is the start of the transaction, and has no name. */
  #savepoints: { readonly name: string | undefined; readonly values: Values; readonly portalsOpened: number }[] = [];
  readonly #portals: PortalRegistry;
  readonly #warn: (warning: SqlStateError) => void;

  constructor(portals: PortalRegistry, warn: (warning: SqlStateError) => void) {
    this.#portals = portals;
    this.#warn = warn;
  }

  get settings(): Settings {
    return this.#values.current;
  }

  fail(): void {
    if (this.status === 'T') this.status = 'E';
  }

  resetAll(): void {
    this.#values = NOTHING_SET;
  }

  /** Gives the command's tag. `check` may refuse the new value. */
  set(statement: VariableSetStmt, check: (added: Settings) => void): string {
    const { kind, name = '', is_local: isLocal } = statement;
    const tag = kind?.includes('RESET') ? 'RESET' : 'SET';
    if (/^(role|session_authorization)$/i.test(name)) {
      // Pools reset the role, which here is always the token's.
      if (kind !== 'VAR_SET_VALUE' || (name === 'role' && settingValue(statement) === 'none')) return tag;
      throw refusal('42501', 'the role cannot be changed', 'Connect with another token.');
    }
    this.#warnOfIsolation(statement);
    const added = kind === 'VAR_SET_VALUE' ? withSetting({}, name, settingValue(statement)) : undefined;
    if (added) check(added);
    const changed = (settings: Settings): Settings => {
      if (added) return { ...settings, ...added };
      if (kind === 'VAR_RESET_ALL') return {};
      if (kind !== 'VAR_RESET' && kind !== 'VAR_SET_DEFAULT') return settings;
      const { [settingName(name)]: _, ...others } = settings;
      return others;
    };
    const { current, lasting } = this.#values;
    const values = { current: changed(current), lasting: isLocal ? lasting : changed(lasting) };
    if (isLocal && this.status === 'I')
      this.#warn(refusal('25P01', 'SET LOCAL can only be used in transaction blocks'));
    else this.#values = values;
    return tag;
  }

  /** Gives the command's tag. */
  control(statement: TransactionStmt): string {
    const { kind, savepoint_name: name, chain } = statement;
    switch (kind) {
      case 'TRANS_STMT_BEGIN':
      case 'TRANS_STMT_START':
        this.#warnOfIsolation(statement);
        this.#begin();
        return kind === 'TRANS_STMT_BEGIN' ? 'BEGIN' : 'START TRANSACTION';
      case 'TRANS_STMT_COMMIT':
      case 'TRANS_STMT_ROLLBACK': {
        const commits = kind === 'TRANS_STMT_COMMIT' && this.status !== 'E';
        if (!commits) this.#returnTo(0);
        this.#portals.closeAll({ keepHeld: true });
        const { lasting } = this.#values;
        this.#values = { current: lasting, lasting };
        this.#savepoints = [];
        this.status = 'I';
        if (chain) this.#begin();
        return commits ? 'COMMIT' : 'ROLLBACK';
      }
      case 'TRANS_STMT_SAVEPOINT':
        if (this.status === 'I')
          throw refusal('25P01', 'SAVEPOINT can only be used in transaction blocks', 'Send BEGIN first.');
        if (this.#savepoints.length > MAX_SAVEPOINTS)
          throw refusal('54000', `a transaction may hold ${MAX_SAVEPOINTS} savepoints`, 'Release some.');
        this.#save(name);
        return 'SAVEPOINT';
      case 'TRANS_STMT_RELEASE':
        this.#savepoints.length = this.#find(name);
        return 'RELEASE';
      case 'TRANS_STMT_ROLLBACK_TO':
        this.#returnTo(this.#find(name));
        this.status = 'T';
        return 'ROLLBACK';
      default:
        throw readOnly('a two-phase commit');
    }
  }

  #begin(): void {
    if (this.status === 'I') this.#save(undefined);
    this.status = 'T';
  }

  #save(name: string | undefined): void {
    this.#savepoints.push({ name, values: this.#values, portalsOpened: this.#portals.opened });
  }

  /** Undoes the settings made since a savepoint, and closes the cursors opened since, even those WITH HOLD. */
  #returnTo(index: number): void {
    const savepoint = this.#savepoints[index];
    if (!savepoint) return;
    this.#savepoints.length = index + 1;
    this.#values = savepoint.values;
    this.#portals.closeSince(savepoint.portalsOpened);
  }

  #find(name: string | undefined): number {
    const index = this.#savepoints.findLastIndex((each) => each.name === name);
    if (index < 0) throw refusal('3B001', `savepoint "${name}" does not exist`);
    return index;
  }

  #warnOfIsolation(statement: TransactionStmt | VariableSetStmt): void {
    if (!ONE_SNAPSHOT.test(JSON.stringify(statement))) return;
    this.#warn(
      refusal(
        '01000',
        'each statement reads the data as it is then',
        'For one snapshot, put the queries in one statement.',
      ),
    );
  }
}
