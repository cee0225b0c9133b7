// Marts, and many applications' databases, declare no keys. Names suggest some, and the rows then say which hold.

import type { KeyProbe } from '../../db/catalog/key-probe.ts';
import type { ForeignKey, SurveyedColumn, SurveyedTable } from '../../db/catalog/survey.ts';
import { refersElsewhere, stemOf } from './columns.ts';
import { entityOf, plainName } from './naming.ts';

const SURE_KEY_WORDS = ['id', 'key', 'sk', 'pk', 'uuid'];
const KEY_WORDS = [...SURE_KEY_WORDS, 'code', 'no', 'number'];
/**
 * Some rows of a real table refer to parents that are gone, or have yet to be loaded. Numbers need a larger share, as
 * those of two unrelated tables often overlap.
 */
const LEAST_MATCHED_SHARE = { number: 0.8, other: 0.6 };
/** Columns that refer to another row of their own table. */
const SELF_REFERENCE = /^(parent|manager|supervisor)_(id|key|sk)$|^reports_to$/;

/** `stripe_customer_id` names no role of a customer, but their id somewhere else. */
const OF_ANOTHER_SYSTEM =
  /^(ext|external|legacy|old|remote|erp|crm|stripe|paypal|shopify|salesforce|sf|sfdc|hubspot|zendesk|netsuite|quickbooks)_/;

const plain = ({ name }: Pick<SurveyedColumn, 'name'>): string => plainName(name, 'column');
const entity = ({ name }: SurveyedTable): string => entityOf(plainName(name, 'table'));

/** Columns of one family can be compared. Nothing for a type that is never a key. */
function familyOf({ type }: SurveyedColumn): string | undefined {
  if (type.kind === 'integer' || type.kind === 'bigint' || type.kind === 'decimal') return 'number';
  return type.kind === 'text' ? 'text' : type.sql === 'uuid' ? 'uuid' : undefined;
}

/** The columns that are named like the table's own key, the likeliest first. */
function keyCandidates(table: SurveyedTable): SurveyedColumn[] {
  const whole = entity(table);
  // The key of `sales_orders` may be `order_id`, and that of `customer` `custkey`.
  const owners = [whole, whole.split('_').at(-1) ?? whole];
  const namesOf = (owner: string, words: readonly string[]): string[] =>
    words.flatMap((word) => [`${owner}_${word}`, `${owner}${word}`]);
  const names = [
    ...namesOf(whole, SURE_KEY_WORDS),
    'id',
    ...owners.flatMap((owner) => namesOf(owner, KEY_WORDS)),
    `${whole.slice(0, 4)}key`,
    ...SURE_KEY_WORDS,
    'code',
    'sku',
  ];
  const found = names.flatMap((name) =>
    table.columns.filter((column) => familyOf(column) && stemOf(column, table) === name),
  );
  return [...new Set(found)].filter((column) => !refersElsewhere(table, column));
}

/** Whether the child's column is named as if it referred to this column of the parent. */
function isNamedAfter(
  column: SurveyedColumn,
  child: SurveyedTable,
  key: SurveyedColumn,
  parent: SurveyedTable,
): boolean {
  const [name, keyName, owner] = [stemOf(column, child), stemOf(key, parent), entity(parent)];
  if (OF_ANOTHER_SYSTEM.test(name) && name !== keyName && !name.startsWith(owner)) return false;
  if (child === parent && SELF_REFERENCE.test(name)) return true;
  const spellings = KEY_WORDS.includes(keyName) ? [`${owner}_${keyName}`, `${owner}${keyName}`, owner] : [keyName];
  // What comes before is a role, as in `billing_customer_id`.
  return spellings.some((each) => name === each || name.endsWith(`_${each}`));
}

/** Of several tables about customers, the one in the child's own schema comes first, then `dim_customers`, and staging last. */
function rank(parent: SurveyedTable, child: SurveyedTable): number {
  const layer = /^dim_|_dim$/i.test(parent.name) ? 0 : /^(stg|raw|int|src|base)_/i.test(parent.name) ? 2 : 1;
  return (parent.schema === child.schema ? 0 : 3) + layer;
}

/** The tables, with the keys and foreign keys that their names suggest and their rows confirm. */
export async function withGuessedKeys(tables: readonly SurveyedTable[], probe: KeyProbe): Promise<SurveyedTable[]> {
  const keyed: SurveyedTable[] = [];
  for (const table of tables) keyed.push(table.primaryKey.length > 0 ? table : await withGuessedKey(table, probe));
  const joined: SurveyedTable[] = [];
  for (const child of keyed) {
    const guessed: ForeignKey[] = [];
    for (const column of child.columns) {
      const foreignKey = await guessForeignKey(child, column, keyed, probe);
      if (foreignKey) guessed.push(foreignKey);
    }
    joined.push({ ...child, foreignKeys: [...child.foreignKeys, ...guessed] });
  }
  return joined;
}

async function withGuessedKey(table: SurveyedTable, probe: KeyProbe): Promise<SurveyedTable> {
  for (const { name } of keyCandidates(table)) {
    if (await probe.isKey(table, name)) return { ...table, primaryKey: [name], isKeyGuessed: true };
  }
  return table;
}

async function guessForeignKey(
  child: SurveyedTable,
  column: SurveyedColumn,
  tables: readonly SurveyedTable[],
  probe: KeyProbe,
): Promise<ForeignKey | undefined> {
  if (!familyOf(column) || refersElsewhere(child, column)) return undefined;
  const isOwnKey = child.primaryKey.join() === column.name;
  const candidates = tables.flatMap((parent) => {
    // A table's own key leads to no other copy of that table, but `customer_id` in `customer_profiles` does lead on.
    if (isOwnKey && (entity(parent) === entity(child) || keyCandidates(child).includes(column))) return [];
    const unique = [parent.primaryKey, ...parent.unique].flatMap(([only, other]) =>
      other === undefined ? [only] : [],
    );
    return parent.columns
      .filter((key) => unique.includes(key.name) && key !== column && familyOf(key) === familyOf(column))
      .filter((key) => keyCandidates(parent).includes(key) && isNamedAfter(column, child, key, parent))
      .map((key) => ({ parent, key }));
  });
  // `order_item_id` ends like the key of `items` too.
  const closeness = ({ parent }: (typeof candidates)[number]): number =>
    plain(column).includes(entity(parent)) ? entity(parent).length : 0;
  candidates.sort((a, b) => closeness(b) - closeness(a) || rank(a.parent, child) - rank(b.parent, child));
  for (const { parent, key } of candidates) {
    const share = await probe.matchedShare(child, column.name, parent, key.name);
    if (share < LEAST_MATCHED_SHARE[familyOf(column) === 'number' ? 'number' : 'other']) continue;
    return { columns: [column.name], parent: parent.from, parentColumns: [key.name], matchedShare: share };
  }
  return undefined;
}
