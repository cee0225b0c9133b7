export const ERROR_CODES = [
  'UNAUTHENTICATED',
  'FORBIDDEN',
  'BAD_QUERY',
  'UNRELATED_FIELDS',
  'KEY_NOT_UNIQUE',
  'RESULT_TOO_LARGE',
  'TIMEOUT',
  'OVERLOADED',
  'UNAVAILABLE',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

interface ErrorDetails {
  /** Database error text, SQL or data values: shown to admins and the log, never to other callers. */
  readonly adminDetail?: string;
  readonly cause?: unknown;
}

/** A failure that callers are meant to read. Its message names the cause and the way out. */
export class BaseviewError extends Error {
  readonly code: ErrorCode;
  readonly adminDetail: string | undefined;

  constructor(code: ErrorCode, message: string, { adminDetail, cause }: ErrorDetails = {}) {
    super(message, { cause });
    this.name = 'BaseviewError';
    this.code = code;
    this.adminDetail = adminDetail;
  }
}

export function badQuery(message: string): BaseviewError {
  return new BaseviewError('BAD_QUERY', message);
}
