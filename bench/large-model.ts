import type { Project } from '../test/support/project.ts';
import type { Bench } from './bench.ts';

export const parentOf = (n: number): number | undefined => (n > 0 ? Math.floor((n - 1) / 3) : undefined);

const tableSql = (n: number): string => `
  create table t${n} (id int primary key, parent_id int, name text, status text, amount numeric, quantity int,
    created_at timestamptz, note text, code text, rank int);`;

/** A tree of joins. Each table's formulas differ, so that none is parsed or described only once for all. */
const tableYaml = (n: number): string => `
tables:
  t${n}:
    from: public.t${n}
    joins: { ${n > 0 ? `t${parentOf(n)}: parent_id` : ''} }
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

/** Empty tables, each with a model file and a view. */
export async function largeModel(bench: Bench, size: number): Promise<Project> {
  const numbers = Array.from({ length: size }, (_, n) => n);
  const files = Object.fromEntries(numbers.map((n) => [`semantic/t${n}.yml`, tableYaml(n)]));
  const project = await bench.project({ files });
  const statements = numbers.map(tableSql);
  while (statements.length > 0) await project.run(statements.splice(0, 250).join(''));
  return project;
}
