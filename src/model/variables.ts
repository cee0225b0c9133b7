// Environment variables in `from`, so that one model can read a developer's schema, CI's or production's.
import type { TableConfig } from './schema/tables.ts';
import type { Findings } from './validate.ts';

/** `${NAME}`, or `${NAME:-default}` as in a shell. */
const VARIABLE = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/** The tables with their variables filled in. A table that names one that is not set is reported and left out. */
export function withVariables(
  tables: ReadonlyMap<string, TableConfig>,
  env: NodeJS.ProcessEnv,
  findings: Findings,
): Map<string, TableConfig> {
  const filled = new Map<string, TableConfig>();
  const valueFor = (variable: string, fallback?: string): string | undefined =>
    (Object.hasOwn(env, variable) && env[variable]) || fallback;
  for (const [name, config] of tables) {
    const uses = [...(config.from?.matchAll(VARIABLE) ?? [])];
    const unset = uses.find(([, variable = '', fallback]) => valueFor(variable, fallback) === undefined)?.[1];
    if (unset) {
      const hint = `Set it, or give it a default, as in \${${unset}:-public}.`;
      findings.problems.push({ at: ['tables', name, 'from'], message: `The variable ${unset} is not set`, hint });
      findings.leftOut.push(['tables', name]);
      continue;
    }
    const from = config.from?.replace(VARIABLE, (_, variable, fallback) => valueFor(variable, fallback) ?? '');
    filled.set(name, uses.length > 0 ? { ...config, from } : config);
  }
  return filled;
}
