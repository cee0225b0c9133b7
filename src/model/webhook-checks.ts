import { parseExpression, rowSyntax } from '../sql/expression.ts';
import { SqlSyntaxError } from '../sql/parse.ts';
import { holes } from '../sql/tree.ts';
import type { Model, ModelTable, Problem } from './model.ts';
import { isReservedColumn } from './schema/webhooks.ts';

/** Leaves room in Postgres's 63 bytes for the names of a table's lists. */
const MAX_TABLE_NAME_BYTES = 50;

export function checkWebhooks(model: Model): Problem[] {
  const withLists = [...model.tables.values()].filter(({ companions }) => companions.listPrefix);
  return [...model.tables.values()].flatMap((table) => {
    const problems = table.origin === 'webhook' ? [...tableProblems(table, model), ...sqlProblems(table)] : [];
    const owner = listOwner(table.name, withLists);
    if (!owner) return problems;
    const message = `Names that start with "${owner.name}__" belong to the lists of the webhook table "${owner.name}".`;
    return [...problems, { at: ['tables', table.name], message, hint: 'Rename this table.' }];
  });
}

function* tableProblems({ name, config }: ModelTable, model: Model): Generator<Problem> {
  const at = ['tables', name];
  if (!model.webhooks.has(config.webhook ?? '')) {
    const hint = `Define it under "webhooks"${model.webhooks.size ? `, or use ${[...model.webhooks.keys()].join(', ')}` : ''}.`;
    yield { at: [...at, 'webhook'], message: `There is no webhook named "${config.webhook}".`, hint };
  }
  if (Buffer.byteLength(name) > MAX_TABLE_NAME_BYTES) {
    yield { at, message: `A webhook table's name can have at most ${MAX_TABLE_NAME_BYTES} bytes.` };
  }
  for (const option of ['version', 'delete_when', 'backfill']) {
    if (option in config && !config.key?.length) {
      yield { at: [...at, option], message: `"${option}" needs a key.`, hint: 'Add "key" to this table.' };
    }
  }
  for (const declared of Object.keys(config.columns ?? {})) {
    if (isReservedColumn(declared) || Buffer.byteLength(declared) > 63) {
      const message = `The column name "${declared}" is reserved, or has over 63 bytes.`;
      yield { at: [...at, 'columns', declared], message, hint: 'Choose another name, and give this one as "path".' };
    }
  }
  for (const part of config.discover === false ? (config.key ?? []) : []) {
    if (!isReservedColumn(part) && !config.columns?.[part]) {
      const hint = 'With "discover: false", list it under "columns".';
      yield { at: [...at, 'key'], message: `The key "${part}" is not a column of this table.`, hint };
    }
  }
}

function* sqlProblems({ name, config }: ModelTable): Generator<Problem> {
  for (const option of ['version', 'filter', 'delete_when'] as const) {
    const at = ['tables', name, option];
    for (const expression of [config[option] ?? []].flat()) {
      try {
        for (const hole of holes(rowSyntax(parseExpression(expression)))) {
          const column = hole.kind === 'name' && hole.parts.length === 1 ? hole.parts[0]?.value : undefined;
          if (column && (config.discover !== false || config.columns?.[column] || isReservedColumn(column))) continue;
          const hint =
            'A nested value such as user.login is the column user__login, or one that you list under "columns".';
          yield {
            at,
            message: `"${hole.text}" is not a column of this table, and "${option}" reads only those.`,
            hint,
          };
        }
      } catch (error) {
        if (!(error instanceof SqlSyntaxError)) throw error;
        yield { at, message: error.message, hint: error.hint };
      }
    }
  }
}

/** The webhook table whose list a table of this name would be, whether or not an event has brought that list. */
function listOwner(name: string, tables: readonly ModelTable[]): ModelTable | undefined {
  return tables.find(({ companions: { listPrefix } }) => listPrefix && name.startsWith(listPrefix));
}
