import type { Generation } from '../../bind/generation.ts';

/** Two models, bound to one database. */
export interface Models {
  readonly before: Generation;
  readonly after: Generation;
}

/** The kinds of change, in the order of the report, and whether each makes the command fail. */
export const KINDS = {
  breaks: { title: 'Clients would break', fails: true },
  exposes: { title: 'Profiles would see more', fails: true },
  moves: { title: 'Numbers that move', fails: false },
  adds: { title: 'Added', fails: false },
  unknown: { title: 'Not compared', fails: false },
} as const;

/** One line of the report. */
export interface Change {
  readonly kind: keyof typeof KINDS;
  /** Such as `sales.revenue`, or a profile's name. */
  readonly subject: string;
  readonly text: string;
}
