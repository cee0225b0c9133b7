/** RFC 7518 asks for an HS256 key at least as long as the hash. */
const LEAST_SECRET_BYTES = 32;

export interface KeyServer {
  readonly url: string;
  readonly issuer: string;
  readonly audience: string;
}

/** How tokens are verified. With both, HS256 tokens use the secret and all others the key server. */
export interface TokenSettings {
  readonly secret?: string;
  readonly jwks?: KeyServer;
}

export function tokenSettings(env: NodeJS.ProcessEnv): TokenSettings {
  const secret = env.BASEVIEW_JWT_SECRET || undefined;
  const { BASEVIEW_JWKS_URL: url, BASEVIEW_JWT_ISSUER: issuer, BASEVIEW_JWT_AUDIENCE: audience } = env;
  if (!url) return { secret };
  if (!URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol)) {
    throw new Error('BASEVIEW_JWKS_URL must be a web address, such as https://id.example.com/.well-known/jwks.json.');
  }
  if (!issuer || !audience) {
    throw new Error(
      'BASEVIEW_JWKS_URL needs both BASEVIEW_JWT_ISSUER and BASEVIEW_JWT_AUDIENCE, or tokens made for other services would pass.',
    );
  }
  return { secret, jwks: { url, issuer, audience } };
}

export function secretKey(secret: string): Uint8Array {
  const key = new TextEncoder().encode(secret);
  if (key.length < LEAST_SECRET_BYTES) {
    throw new Error(
      `BASEVIEW_JWT_SECRET is too short: it needs ${LEAST_SECRET_BYTES} bytes or more. "openssl rand -base64 32" makes one.`,
    );
  }
  return key;
}
