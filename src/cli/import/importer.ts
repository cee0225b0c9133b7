import type { Database } from '../../db/database.ts';
import type { Draft } from './draft.ts';
import type { Omissions } from './omissions.ts';

export interface Import {
  /** The other tool's project. */
  readonly folder: string;
  /** `--schema`. */
  readonly schema: string | undefined;
  /** Left out unless DATABASE_URL is set. */
  readonly database: Database | undefined;
  readonly draft: Draft;
  readonly omissions: Omissions;
}

/** Fills the draft, and settles it. Gives a sentence for each way in which what it has mapped means something else here. */
export type Importer = (job: Import) => Promise<string[]>;
