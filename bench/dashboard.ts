// A dashboard over the star, as one request.
const LAST_YEAR = 'where: { created_at: { during: "2025" } }';
export const TILES = [
  'sales { rows { revenue units } }',
  `sales(${LAST_YEAR}) { rows { order_count order_total } }`,
  'sales { rows { created_at(grain: MONTH) revenue } }',
  'sales { rows { created_at(grain: QUARTER) status order_count } }',
  `sales(${LAST_YEAR}) { rows { created_at(grain: WEEK) units } }`,
  'sales { rows { created_at(grain: MONTH) revenue(ago: { count: 1, unit: YEAR }, as: PERCENT_CHANGE) } }',
  'sales { rows { category revenue units } }',
  `sales(${LAST_YEAR}) { rows { created_at(grain: MONTH) category revenue } }`,
  'sales(orderBy: [{ field: revenue, direction: DESC }], limit: 10) { rows { country revenue } }',
  `sales(${LAST_YEAR}) { rows { country order_count shipping } }`,
  'sales { rows { created_at(grain: YEAR) segment revenue } }',
  'sales { rows { segment order_total } }',
];
export const DASHBOARD = `{ ${TILES.map((tile, index) => `tile${index}: ${tile}`).join('\n')} }`;
