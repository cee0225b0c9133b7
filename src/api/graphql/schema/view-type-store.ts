import type { GraphQLSchema } from 'graphql';
import type { View } from '../../../bind/generation.ts';
import { remember } from '../../../query/collections.ts';
import { shapeOf, type ViewTypes, viewTypes } from './view-types.ts';

/** Schemas that show a view alike share its types, whichever profiles and generation they are for. */
export class ViewTypeStore {
  /** The fields of all the types that have been made. */
  fieldCount = 0;
  readonly #byFixedSchema = new WeakMap<GraphQLSchema, Map<string, ViewTypes>>();

  typesOf(view: View, fixed: GraphQLSchema): ViewTypes {
    const shape = shapeOf(view);
    const byShape = remember(this.#byFixedSchema, fixed, () => new Map());
    return remember(byShape, JSON.stringify(shape), () => {
      this.fieldCount += shape.fields.length;
      return viewTypes(shape, fixed);
    });
  }
}
