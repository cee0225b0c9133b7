export const ADMIN_PROFILE = 'baseview:admin';
export const ANONYMOUS_PROFILE = 'anonymous';

/** Who is asking, as a verified token says. */
export interface Caller {
  /** The token's `sub`, for the audit log and for fairness between callers. */
  readonly subject: string | undefined;
  readonly profiles: readonly string[];
  readonly claims: Readonly<Record<string, unknown>>;
  /** In milliseconds since 1970. Subscriptions and SQL sessions end then. */
  readonly expiresAt?: number;
}

/** The caller behind commands and builds, which already hold the database's credentials. */
export const ADMIN: Caller = { subject: undefined, profiles: [ADMIN_PROFILE], claims: {} };
