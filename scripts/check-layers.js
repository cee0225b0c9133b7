// A folder under src/ may import only from the folders before it.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const LAYERS =
  'query sql model db bind access plan freshness engine formats tables pipeline rollups columns api server cli|index.ts'.split(
    ' ',
  );

const folderOf = (path) => path.split(sep)[0];
const layerOf = (path) => LAYERS.findIndex((layer) => layer.split('|').includes(folderOf(path)));

function faultsOf(file) {
  if (layerOf(file) < 0) return [`src/${file}: its folder has no place in scripts/check-layers.js`];
  const imports = readFileSync(join('src', file), 'utf8').matchAll(/(?:from |import ?\(?)'(\.[^']+)'/g);
  return [...imports]
    .map(([, path]) => join(dirname(file), path))
    .filter((target) => folderOf(target) !== folderOf(file) && layerOf(target) >= layerOf(file))
    .map((target) => `src/${file}: ${folderOf(file)} may not import ${target}`);
}

const files = readdirSync('src', { recursive: true }).filter((file) => file.endsWith('.ts'));
for (const fault of files.flatMap(faultsOf)) {
  console.error(fault);
  process.exitCode = 1;
}
