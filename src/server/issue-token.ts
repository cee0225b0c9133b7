import { signToken } from '../access/tokens.ts';
import type { Runtime } from './runtime.ts';

/** A token that this runtime accepts. */
export async function issueToken(
  { tokens, models }: Runtime,
  profiles: readonly string[],
  claims: Readonly<Record<string, unknown>>,
  lifetimeSeconds: number,
): Promise<string> {
  if (!tokens.secret) throw new Error('Set BASEVIEW_JWT_SECRET for Baseview to sign tokens.');
  const { profiles_claim } = models.current().model.settings;
  return signToken(tokens.secret, { ...claims, [profiles_claim]: profiles }, lifetimeSeconds);
}
