import { isLeftOut } from '../../model/model.ts';
import { unknownName } from '../../model/suggest.ts';
import { PARAMETER_TYPES } from '../../query/parameters.ts';
import type { NameSyntax } from '../../sql/expression.ts';
import { type Binder, combine, type Typed } from '../binder.ts';
import { Fault, fault, type Place } from '../faults.ts';
import type { ParameterReference } from '../generation.ts';
import { fieldName, hasDimension } from './names.ts';

const QUALIFIER = 'parameters';

/** The parameter that a name such as `parameters.threshold` means. Nothing if it is some other name. */
export function namedParameter(
  binder: Binder,
  syntax: NameSyntax,
  place: Place,
): Typed<ParameterReference> | undefined {
  if (syntax.parts.length !== 2 || syntax.parts[0]?.value !== QUALIFIER) return undefined;
  const { model, outlines } = binder;
  const name = fieldName(syntax, (each) => model.parameters.has(each));
  const [config, table] = [model.parameters.get(name), outlines.get(QUALIFIER)];
  if (!config && table) return undefined;
  if (!config) {
    if (isLeftOut(model, ['parameters', name])) throw new Fault();
    const { message, hint = 'Declare it under "parameters".' } = unknownName(
      'parameter',
      name,
      model.parameters.keys(),
    );
    throw fault(place, message, hint);
  }
  if (table && (hasDimension(table, name) || table.measures.has(name))) {
    const message = `"${syntax.text}" could be a parameter or a field of the table "${QUALIFIER}"`;
    throw fault(place, message, 'Give one of them another name.');
  }
  const { type } = PARAMETER_TYPES[config.type];
  return { template: [{ kind: 'parameter', name }], type, uses: combine([{ parameters: [name] }]) };
}
