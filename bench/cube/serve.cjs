// Runs Cube from the packages in CUBE_HOME, on a free loopback port, which it prints.
const { createRequire } = require('node:module');

const fromCube = createRequire(`${process.env.CUBE_HOME}/`);
const gateway = fromCube('@cubejs-backend/api-gateway');
const core = fromCube('@cubejs-backend/server-core');
const compiler = fromCube('@cubejs-backend/server-core/dist/src/core/CompilerApi');
const express = fromCube('express');

// Cube's native module is not on npm. Only its SQL API and Jinja templates need it, and neither is raced.
gateway.ApiGateway.prototype.createSQLServerInstance = () => undefined;
compiler.CompilerApi.prototype.createNativeInstance = () => ({ newJinjaEngine: () => ({}) });

async function main() {
  const app = express();
  app.use(express.json());
  await new core.CubejsServerCore({ telemetry: false }).initApp(app);
  const server = app.listen(0, '127.0.0.1', () => process.send(server.address().port));
}

main();
