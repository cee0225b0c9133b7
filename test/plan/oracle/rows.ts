// A base's rows, left-joined in memory, as one caller sees them.
import { DAY, instantOf, wallOf } from './calendar.ts';
import { nearestRow } from './sequences.ts';
import { entryOf, ownedTable, pathBetween, RULES, tableOf } from './world.ts';

const joinOf = (world, child, parent) => entryOf(world, child).joins.find((join) => join.parent === parent);
const ownersOf = (world, name) => entryOf(world, name).joins.filter(({ sequence }) => !sequence);

function parentOf(world, childName, child, parentName) {
  const { asOf } = joinOf(world, childName, parentName);
  const { rows, shape } = tableOf(world, parentName);
  const within = (value, low, high) =>
    value !== null && (low === null || low <= value) && (high === null || value < high);
  if (shape === 'bands') return rows.find((row) => within(child.amount, row.low, row.high));
  const own = rows.filter((row) => row.id === child[`${parentName}_id`]);
  if (shape === 'plain') return own[0];
  if (!asOf || child.at === null) return own.find((row) => row.until === null);
  const table = tableOf(world, childName);
  const instant = instantOf(child.at, table, world);
  if (instant) return own.find((row) => within(instant, row.since, row.until));
  const clock = (time) => time && wallOf(time, world.zone);
  return own.find((row) =>
    within(table.timeType === 'date' ? child.at + DAY - 1 : child.at, clock(row.since), clock(row.until)),
  );
}

function isRestricted(world, profile, name) {
  return name in profile.rules || ownersOf(world, name).some(({ parent }) => isRestricted(world, profile, parent));
}

/** The row passes its own rule, and leads to a visible row of each restricted parent. */
export function passes(world, profile, claims, name, row) {
  if (name in profile.rules && !RULES[profile.rules[name]](row, claims)) return false;
  return ownersOf(world, name).every(({ parent }) => {
    if (!isRestricted(world, profile, parent)) return true;
    const found = parentOf(world, name, row, parent);
    return found !== undefined && passes(world, profile, claims, parent, found);
  });
}

/** `viewer` is { anyOf, allOf, claims }. A joined row maps table names to { row, seen, by }, or to null. */
export function rowReader(world, { anyOf, allOf, claims }, parameters) {
  function admit(name, row, profiles) {
    const table = tableOf(world, name).name;
    const by = profiles.filter((profile) => passes(world, profile, claims, table, row));
    if (by.length === 0 || !allOf.every((profile) => passes(world, profile, claims, table, row))) return null;
    const masks = (profile) => profile.masked.includes(table);
    const isMasked = by.every(masks) || allOf.some(masks);
    const seen = { ...row, secret: isMasked ? -1 : row.secret, owned: () => owned(table, row), parameters };
    return { row, by, isMasked, seen };
  }

  /** Any of the caller's profiles may show the row that a sequence finds. */
  function neighbour(from, row, to) {
    const tables = [from, to].map((name) => tableOf(world, name));
    const candidates = tables[1].rows.filter((each) => admit(to, each, anyOf));
    return nearestRow(world, joinOf(world, from, to).sequence, tables, row, candidates, parameters);
  }

  function owned(name, row) {
    const { name: child, rows } = ownedTable(world, tableOf(world, name));
    const leadsHere = (each) =>
      joinOf(world, child, name).sequence ? neighbour(child, each, name) === row : each[`${name}_id`] === row.id;
    const own = child === name ? [row] : rows.filter((each) => leadsHere(each) && admit(child, each, anyOf));
    return own.reduce((sum, { amount }) => sum + amount, 0);
  }

  function matches(from, { from: fromName, to, down }) {
    if (!from) return [];
    if (!down && joinOf(world, fromName, to).sequence) {
      const row = neighbour(fromName, from.row, to);
      return row ? [admit(to, row, anyOf)] : [];
    }
    const found = down
      ? tableOf(world, to).rows.filter((child) => child[`${fromName}_id`] === from.row.id)
      : [parentOf(world, fromName, from.row, to)];
    return found.map((row) => row && admit(to, row, from.by)).filter(Boolean);
  }

  /** Left-joins whatever the row does not have yet on the way to these tables. */
  function joinTo(base, joined, tables) {
    let rows = [joined];
    for (const step of tables.flatMap((table) => pathBetween(world, base, table))) {
      rows = rows.flatMap((row) => {
        if (step.to in row) return [row];
        const found = matches(row[step.from], step);
        return (found.length > 0 ? found : [null]).map((each) => ({ ...row, [step.to]: each }));
      });
    }
    return rows;
  }

  const baseRows = (base) =>
    tableOf(world, base)
      .rows.flatMap((row) => admit(base, row, anyOf) ?? [])
      .map((each) => ({ [base]: each }));
  return { baseRows, joinTo };
}
