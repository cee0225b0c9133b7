import { SqlSyntaxError } from '../sql/parse.ts';
import { dependencyOrder } from './graph.ts';
import { inputsOf, ownerOf } from './inputs.ts';
import { isLeftOut, type Model, type ModelTable, type Origin } from './model.ts';
import { meaningKeys, type TableConfig } from './schema/tables.ts';
import type { Findings } from './validate.ts';

const ORIGINS: readonly Origin[] = ['from', 'calendar', 'webhook', 'load', 'sql', 'query'];

type Context = Pick<Model, 'settings' | 'aliases' | 'views'>;

/** Sorts the entries of `tables` into those with an origin, inputs first, and those that add to another's rows. */
export function arrangeTables(
  entries: ReadonlyMap<string, TableConfig>,
  context: Context,
  findings: Findings,
): Pick<Model, 'tables' | 'additions'> {
  const tables = new Map<string, ModelTable>();
  const additions = new Map<string, TableConfig>();
  const refuse = (name: string, message: string, hint?: string): void => {
    findings.problems.push({ at: ['tables', name], within: 'key', message, hint });
    findings.leftOut.push(['tables', name]);
  };
  for (const [name, config] of entries) {
    const [origin, second] = ORIGINS.filter((key) => config[key] !== undefined);
    if (second) refuse(name, `Table "${name}" has two origins, "${origin}" and "${second}"`, 'Keep one of them.');
    else if (!origin) additions.set(name, config);
    else tables.set(name, { name, origin, config, inputs: [], keepsHistory: keepsHistory(origin, config, context) });
  }
  for (const [name, config] of additions) {
    const owner = ownerOf(tables, name);
    const foreignKey = Object.entries(config).find(([key, value]) => value !== undefined && !(key in meaningKeys))?.[0];
    if (owner && !foreignKey) continue;
    additions.delete(name);
    if (owner) refuse(name, `"${name}" gets its rows from "${owner.name}", so it takes no "${foreignKey}"`);
    else if (!isLeftOut(findings, ['tables', name.replace(/__.*|_history$|_snapshots$/, '')])) {
      refuse(
        name,
        `Table "${name}" has no origin`,
        `Add one of: ${ORIGINS.join(', ')}. For instance, "from: public.${name}".`,
      );
    }
  }
  return { tables: inInputOrder({ ...context, tables, additions }, findings), additions };
}

function keepsHistory(origin: Origin, config: TableConfig, { settings }: Context): boolean {
  const isStored = origin === 'load' || origin === 'webhook' || config.materialize === 'table';
  // A load of one table takes that table's primary key.
  const mayHaveKey = config.key !== undefined || (config.load?.length === 1 && config.load[0]?.table !== undefined);
  return config.history ?? (settings.history && isStored && mayHaveKey && !config.valid);
}

function inInputOrder(
  model: Context & Pick<Model, 'tables' | 'additions'>,
  findings: Findings,
): Map<string, ModelTable> {
  const tables = new Map<string, ModelTable>();
  for (const table of model.tables.values()) {
    try {
      tables.set(table.name, { ...table, inputs: inputsOf(model, table.config) });
    } catch (error) {
      if (!(error instanceof SqlSyntaxError)) throw error;
      findings.problems.push({ at: ['tables', table.name, 'sql'], within: error.offset, message: error.message });
      findings.leftOut.push(['tables', table.name]);
    }
  }
  const { order, cycles } = dependencyOrder(tables.keys(), (name) => tables.get(name)?.inputs ?? []);
  for (const cycle of cycles) {
    const [name = ''] = cycle;
    findings.problems.push({
      at: ['tables', name, model.tables.get(name)?.origin ?? 'sql'],
      message: `Table "${name}" is derived from itself: ${cycle.join(' → ')}`,
      hint: `To read a table of the database that has the same name, give its schema, as in public.${name}.`,
    });
    for (const member of cycle) if (tables.delete(member)) findings.leftOut.push(['tables', member]);
  }
  const ordered = new Map<string, ModelTable>();
  for (const table of order.flatMap((name) => tables.get(name) ?? [])) {
    if (table.inputs.every((input) => ordered.has(input))) ordered.set(table.name, table);
    else findings.leftOut.push(['tables', table.name]);
  }
  return ordered;
}
