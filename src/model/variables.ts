// Environment variables in `from`, so that one model can read a developer's schema, CI's or production's.
import type { TableConfig } from './schema/tables.ts';
import type { Findings } from './validate.ts';

/** `${NAME}`, or `${NAME:-default}` as in a shell. */
const VARIABLE = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/** A variable that is not set, and has no default, stays as it is written. */
export function fillVariables(text: string, env: NodeJS.ProcessEnv): string {
  return text.replace(
    VARIABLE,
    (written, name, fallback) => (Object.hasOwn(env, name) && env[name]) || (fallback ?? written),
  );
}

/** The tables with their variables filled in. A table that names one that is not set is reported and left out. */
export function withVariables(
  tables: ReadonlyMap<string, TableConfig>,
  env: NodeJS.ProcessEnv,
  findings: Findings,
): Map<string, TableConfig> {
  const filled = new Map<string, TableConfig>();
  for (const [name, config] of tables) {
    const from = config.from && fillVariables(config.from, env);
    const [unset] = [...(from?.matchAll(VARIABLE) ?? [])].map(([, variable]) => variable);
    if (unset) {
      const hint = `Set it, or give it a default, as in \${${unset}:-public}.`;
      findings.problems.push({ at: ['tables', name, 'from'], message: `The variable ${unset} is not set`, hint });
      findings.leftOut.push(['tables', name]);
    } else filled.set(name, from === config.from ? config : { ...config, from });
  }
  return filled;
}
