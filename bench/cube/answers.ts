/** A row's values in order, with dates as days and numbers to twelve digits, whoever wrote them. */
function cellsOf(value: unknown): string[] {
  if (typeof value === 'object' && value !== null) return Object.values(value).flatMap(cellsOf);
  const text = String(value);
  if (/^\d{4}-\d\d-\d\d/.test(text)) return [text.slice(0, 10)];
  return [Number.isNaN(Number(text)) ? text : Number(text).toPrecision(12)];
}

export function assertSameRows(work: string, ours: readonly unknown[], theirs: readonly unknown[]): void {
  const [a = [], b = []] = [ours, theirs].map((rows) => rows.map((row) => cellsOf(row).join()).sort());
  const at = a.findIndex((row, index) => row !== b[index]);
  if (a.length > 0 && a.length === b.length && at < 0) return;
  throw new Error(`${work}: Baseview gave ${a.length} rows and Cube ${b.length}; compare ${a[at]} with ${b[at]}.`);
}

export function assertSameReplies(work: string, ours: Buffer, theirs: Buffer): void {
  assertSameRows(work, JSON.parse(String(ours)).data.sales.rows, JSON.parse(String(theirs)).data.cube);
}
