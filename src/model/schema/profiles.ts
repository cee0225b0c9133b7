import { z } from 'zod';
import { names, sqlText } from './common.ts';
import { byName, descriptionKeys } from './fields.ts';

export const profileSchema = z
  .strictObject({
    description: descriptionKeys.description,
    always: z.boolean().default(false).describe('Binds every caller but the admin, and grants nothing.'),
    views: names.default([]).describe('The views that it grants, or "*".'),
    rows: byName(sqlText).describe('A SQL condition for each table. "true" records that all its rows are meant.'),
    hide: names.default([]).describe('Fields to leave out, as table.field.'),
    mask: byName(sqlText.nullable().transform(String)).describe('SQL to show in place of each table.field.'),
  })
  .refine((profile) => !profile.always || profile.views.length === 0, 'a profile with "always" grants no "views"');

export type ProfileConfig = z.output<typeof profileSchema>;
