// What drizzle-kit reads: the state tables under their default schema name.
import { pgSchema } from 'drizzle-orm/pg-core';

export const baseview = pgSchema('baseview');
