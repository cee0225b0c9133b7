import { addressOf } from './route.ts';

export const joinsAddress = (table: string): string => addressOf('model', { tab: 'joins', table });
export const lineageAddress = (table: string): string => addressOf('pipeline', { tab: 'lineage', table });
export const viewAddress = (view: string): string => addressOf('model', { view });
