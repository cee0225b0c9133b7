import { defaultFieldResolver, type GraphQLFieldResolver } from 'graphql';
import type { Session } from '../session.ts';
import { catalog } from './catalog.ts';

/** Root fields that read a view are answered as tiles, and are null here. */
export const resolveField: GraphQLFieldResolver<unknown, Session> = (source, given, session, info) => {
  if (source !== undefined) return defaultFieldResolver(source, given, session, info);
  return info.fieldName === 'catalog' ? catalog(session) : null;
};
