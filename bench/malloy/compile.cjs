// Reads { tables, model, queries } and prints the SQL that Malloy writes for each query. It is a process of its own
// because Malloy brings another release of DuckDB, on which it learns the types of the empty tables.
const { readFileSync } = require('node:fs');
const { SingleConnectionRuntime } = require('@malloydata/malloy');
const { DuckDBConnection } = require('@malloydata/db-duckdb');

async function main() {
  const { tables, model, queries } = JSON.parse(readFileSync(0, 'utf8'));
  const connection = new DuckDBConnection({ name: 'duckdb', databasePath: ':memory:', enableExternalAccess: false });
  for (const statement of tables) await connection.runRawSQL(statement);
  const loaded = new SingleConnectionRuntime({ connection }).loadModel(model);
  const statements = [];
  for (const query of queries) statements.push(await loaded.loadQuery(`run: ${query}`).getSQL());
  console.log(JSON.stringify(statements));
  await connection.close();
}

main();
