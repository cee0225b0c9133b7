const comparable = (cell) => {
  if (typeof cell === 'boolean') return cell ? 't' : 'f';
  return cell !== null && cell !== '' && Number.isFinite(Number(cell)) ? Number(Number(cell).toPrecision(12)) : cell;
};

/** Expects GraphQL's rows to be those of a reference statement, in order, with numbers equal to twelve digits. */
export async function expectRowsOf(db, rows, reference) {
  const expected = await db.rows(reference);
  expect(expected.length).toBeGreaterThan(0);
  expect(rows.map((row) => Object.values(row).map(comparable))).toEqual(expected.map((row) => row.map(comparable)));
}
