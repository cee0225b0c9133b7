// Writes a random world as tables and a model, and serves it through the real binder, planner and engine.
import pino from 'pino';
import { stringify } from 'yaml';
import { bindModel } from '../../../src/bind/bind.ts';
import { createEngine } from '../../../src/engine/engine.ts';
import { parseModel } from '../../../src/model/load.ts';
import { formatProblems, hasErrors } from '../../../src/model/problems.ts';
import { OWN_CALENDAR_STATEMENTS, OWN_CALENDARS } from './calendar.ts';
import { withClaims } from './claims.ts';
import { COMPOSED, DIMENSIONS, MEASURES } from './fields.ts';
import { PARAMETERS } from './sequences.ts';
import { ownedTable, reachable, tableOf } from './world.ts';

const sqlOf = (fields) =>
  Object.fromEntries(Object.entries(fields).flatMap(([name, { yaml }]) => (yaml ? [[name, yaml]] : [])));

export function modelText(world) {
  const joinOf = ({ parent, asOf, sequence }) => {
    if (sequence) return sequence;
    if (parent === 'bands') return { by: 'amount', between: ['low', 'high'] };
    return asOf ? { by: `${parent}_id`, as_of: 'at' } : `${parent}_id`;
  };
  const tables = world.tables.map(({ name, shape, joins, hasMany, isMonthly }) => [
    name,
    {
      from: `oracle.${name}`,
      key: 'id',
      ...(shape === 'versions' && { valid: ['since', 'until'] }),
      joins: Object.fromEntries(joins.map((join) => [join.parent, joinOf(join)])),
      has_many: hasMany,
      ...(isMonthly && { period: { at: 'month' } }),
      dimensions: {
        ...sqlOf(DIMENSIONS),
        owned:
          shape === 'plain'
            ? { measure: `${ownedTable(world, tableOf(world, name)).name}.sum` }
            : 'coalesce(amount, 0)',
      },
      measures: sqlOf(MEASURES),
    },
  ]);
  const fields = reachable(world).flatMap((table) => [
    ...Object.keys({ ...DIMENSIONS, ...MEASURES }).map((field) => [`${table}_${field}`, `${table}.${field}`]),
    ...Object.entries(COMPOSED).map(([field, { yaml }]) => [`${table}_${field}`, yaml(table)]),
  ]);
  const unrestricted = Object.fromEntries([...world.tables, ...world.aliases].map(({ name }) => [name, true]));
  const profiles = world.profiles.map(({ name, always, rules, masked, hidden }) => [
    name,
    {
      ...(always ? { always } : { views: ['v'] }),
      rows: { ...unrestricted, ...rules },
      mask: Object.fromEntries(masked.map((table) => [`${table}.secret`, '-1'])),
      hide: hidden.map((table) => `${table}.secret`),
    },
  ]);
  const filter = world.filtered && { filter: `${world.filtered}.kind is distinct from 'c'` };
  const model = {
    settings: {
      time_zone: world.zone,
      timestamp_zone: world.timestampZone,
      week_start: world.weekStart === 1 ? 'monday' : 'sunday',
      fiscal_year_start: world.fiscalStart,
    },
    parameters: PARAMETERS,
    tables: { ...Object.fromEntries(tables), ...OWN_CALENDARS },
    aliases: Object.fromEntries(world.aliases.map(({ name, of }) => [name, of])),
    views: { v: { base: world.bases, ...filter, fields: Object.fromEntries(fields) } },
    profiles: Object.fromEntries(profiles),
  };
  return stringify(model, { aliasDuplicateObjects: false });
}

function createStatement({ name, shape, timeType, hasPrimaryKey, joins }) {
  const extra = { plain: '', bands: ', low int, high int', versions: ', since timestamptz, until timestamptz' }[shape];
  const references = joins.map(({ parent }) => `, ${parent}_id int`).join('');
  return `create table oracle.${name} (id int ${hasPrimaryKey ? 'primary key' : ''}, kind text, amount int, secret int,
    at ${timeType}${references}${extra});`;
}

export function fillStatements({ tables }) {
  const isTime = (column) => ['at', 'since', 'until'].includes(column);
  const json = (rows) =>
    JSON.stringify(rows, (key, value) => (isTime(key) && value !== null ? new Date(value).toISOString() : value));
  const fill = ({ name, rows }) => `delete from oracle.${name};
    insert into oracle.${name} select * from json_populate_recordset(null::oracle.${name}, '${json(rows)}');`;
  return tables.map(fill).join('\n');
}

/** The first base is sharded, and every node has the other tables. */
async function distribute(db, { tables, bases }) {
  for (const { name } of tables) {
    const table = `'oracle.${name}'`;
    await db.run(
      `select ${name === bases[0] ? `create_distributed_table(${table}, 'id')` : `create_reference_table(${table})`}`,
    );
  }
}

export async function install(db, world, { distributed = false } = {}) {
  await db.run(`drop schema if exists oracle cascade; create schema oracle; ${OWN_CALENDAR_STATEMENTS}
    ${world.tables.map(createStatement).join('\n')} ${fillStatements(world)} analyze ${world.tables.map(({ name }) => `oracle.${name}`)}`);
  if (distributed) await distribute(db, world);
  const loaded = parseModel([{ path: 'model.yml', text: modelText(world) }]);
  const bound = await bindModel(loaded.model, db.database);
  const problems = [...loaded.problems, ...bound.problems];
  if (hasErrors(problems)) throw new Error(formatProblems(loaded.model, problems));
  const sized = ([name, table]) => [name, name in OWN_CALENDARS ? table : withClaims(table, world)];
  const generation = { ...bound.generation, tables: new Map([...bound.generation.tables].map(sized)) };
  const models = { current: () => generation, refresh: async () => generation, onChange: () => () => {} };
  const engine = createEngine({
    database: db.database,
    models,
    log: pino({ level: 'silent' }),
    catchUp: async () => {},
  });
  return { ask: askerOf(engine), generation, close: () => engine.close() };
}

/** Gives the rows as numbers, text and nulls, or the error's code. */
export function askerOf(engine) {
  return async (query, caller) => {
    try {
      const [{ rows, columns, plan, rowCount }] = await engine.run([query], { caller });
      const isNumber = columns.map(({ type }) => ['integer', 'bigint', 'decimal', 'float'].includes(type.kind));
      const cell = (value, index) => (value !== null && isNumber[index] ? Number(value) : value);
      const shown = rows.map((row) => row.slice(0, columns.length).map(cell));
      return { rows: shown, rowCount, plan, statement: plan.statement };
    } catch (error) {
      return {
        error: error.code,
        message: error.message,
        unsupported: error.message.startsWith('The database does not support'),
        detail: error.adminDetail ?? error.cause?.stack ?? error.stack,
      };
    }
  };
}
