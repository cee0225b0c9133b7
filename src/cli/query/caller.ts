import type { Command } from 'commander';
import { ADMIN, ADMIN_PROFILE, type Caller } from '../../access/caller.ts';
import { didYouMean } from '../../model/suggest.ts';
import { addClaim, addNames, CLAIM_HELP, type Claims } from './claims.ts';

export interface CallerOptions {
  readonly as?: string[];
  readonly claim?: Claims;
}

export function addCallerOptions(command: Command): Command {
  return command
    .option('--as <profile>', 'act as a caller with this profile, instead of as the admin; may be repeated', addNames)
    .option('--claim <name=value>', CLAIM_HELP, addClaim)
    .hook('preAction', () => {
      const { as, claim } = command.opts<CallerOptions>();
      if (claim && !as) command.error('error: --claim needs --as, since no rule applies to the admin.');
    });
}

export function callerOf({ as: profiles, claim: claims = {} }: CallerOptions, known: Iterable<string>): Caller {
  if (!profiles) return ADMIN;
  checkProfiles(profiles, known);
  return { subject: typeof claims.sub === 'string' ? claims.sub : undefined, profiles, claims };
}

export function checkProfiles(profiles: readonly string[], known: Iterable<string>): void {
  const names = [ADMIN_PROFILE, ...known];
  const unknown = profiles.find((profile) => !names.includes(profile));
  if (unknown === undefined) return;
  throw new Error(
    `The model has no profile "${unknown}". ${didYouMean(unknown, names) ?? `It has: ${names.join(', ')}.`}`,
  );
}
