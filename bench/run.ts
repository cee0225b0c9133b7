// npm run bench [-- SECTION…] [--scale] [--size FACTOR] [--only PATTERN] [--postgres URL]
import { readdirSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { basename } from 'node:path';
import { parseArgs } from 'node:util';
import { cleanUp } from '../test/support/cleanup.ts';
import { createBench } from './bench.ts';

const { values, positionals } = parseArgs({
  options: {
    scale: { type: 'boolean' },
    size: { type: 'string' },
    only: { type: 'string' },
    postgres: { type: 'string' },
  },
  allowPositionals: true,
});
const known = readdirSync(new URL('./sections', import.meta.url)).map((file) => basename(file, '.ts'));
const unknown = positionals.find((section) => !known.includes(section));
if (unknown) {
  console.error(`There is no section "${unknown}". The sections are ${known.join(', ')}.`);
  process.exit(2);
}

// Each server that a section starts is stopped on exit.
process.setMaxListeners(0);
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
const bench = await createBench({
  scale: values.scale ?? false,
  size: Number(values.size ?? (values.scale ? 10 : 1)),
  only: new RegExp(values.only ?? '', 'i'),
  postgres: values.postgres,
});
console.log(`${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`);
try {
  for (const section of positionals.length > 0 ? positionals : known) {
    console.log(`\n## ${section}`);
    const { run } = await import(`./sections/${section}.ts`);
    const tookMs = await bench.timed(() => run(bench));
    await bench.stopServers();
    await cleanUp();
    console.log(`\nThe section took ${Math.round(tookMs / 1000)} s.`);
  }
} finally {
  await cleanUp();
}
