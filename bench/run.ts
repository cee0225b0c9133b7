// npm run bench [-- SECTION…] [--scale]
import { readdirSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { basename } from 'node:path';
import { parseArgs } from 'node:util';
import { cleanUp } from '../test/support/cleanup.ts';
import { createBench } from './bench.ts';

const { values, positionals } = parseArgs({ options: { scale: { type: 'boolean' } }, allowPositionals: true });
const known = readdirSync(new URL('./sections', import.meta.url)).map((file) => basename(file, '.ts'));
const unknown = positionals.find((section) => !known.includes(section));
if (unknown) {
  console.error(`There is no section "${unknown}". The sections are ${known.join(', ')}.`);
  process.exit(2);
}

// Each server that a section starts is stopped on exit.
process.setMaxListeners(0);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
const bench = await createBench({ scale: values.scale ?? false });
console.log(`${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`);
try {
  for (const section of positionals.length > 0 ? positionals : known) {
    console.log(`\n## ${section}`);
    await (await import(`./sections/${section}.ts`)).run(bench);
    await bench.stopServers();
  }
} finally {
  await cleanUp();
}
