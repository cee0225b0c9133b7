import { catalogFingerprint } from '../../src/bind/fingerprint.ts';
import { openModel } from '../../src/build/source-tables.ts';
import type { Bench } from '../bench.ts';

const tableSql = (n: number): string => `
  create table t${n} (id int primary key, parent_id int, name text, status text, amount numeric, quantity int,
    created_at timestamptz, note text, code text, rank int);`;

/** A tree of joins. Each table's formulas differ, so that none is parsed or described only once for all. */
const tableYaml = (n: number): string => `
tables:
  t${n}:
    from: public.t${n}
    joins: { ${n > 0 ? `t${Math.floor((n - 1) / 3)}: parent_id` : ''} }
    dimensions:
      total: amount * quantity + ${n}
      label: name || ' ${n}'
    measures:
      n: count(*)
      revenue: sum(total)
      average: revenue / n
views:
  v${n}:
    base: t${n}
    fields:
      name: t${n}.name
      root: t0.name
      created_at: t${n}.created_at
      n: t${n}.n
      revenue: t${n}.revenue
      average: t${n}.average
`;

export async function run(bench: Bench): Promise<void> {
  const rows = [];
  for (const size of [1, 500, ...(bench.scale ? [5000] : [])]) {
    const numbers = Array.from({ length: size }, (_, n) => n);
    const project = await bench.project({
      files: Object.fromEntries(numbers.map((n) => [`semantic/t${n}.yml`, tableYaml(n)])),
    });
    for (let n = 0; n < size; n += 250)
      await project.run(
        numbers
          .slice(n, n + 250)
          .map(tableSql)
          .join(''),
      );
    const open = () => openModel(project.modelDir, project.database);
    const first = await bench.timed(open);
    const { generation, problems } = await open();
    if (problems.length > 0) throw new Error(problems[0]?.message);
    rows.push({
      'Tables, each with a view': size,
      'First load (ms)': first,
      'Reload (ms)': await bench.median(open, { runs: 5, warmUps: 0 }),
      'Catalog check (ms)': await bench.median(() => catalogFingerprint(generation.model, project.database), {
        runs: 9,
        warmUps: 1,
      }),
      '`baseview check`, whole process (ms)': await bench.median(() => project.cli('check'), { runs: 3, warmUps: 0 }),
    });
  }
  bench.table(rows);
}
