// The model's parameters as settings of a session: `set baseview.threshold = 4`.
import type { Access } from '../../access/access.ts';
import type { Parameter, View, ViewField } from '../../bind/generation.ts';
import { checkParameter, parametersOf } from '../../plan/parameters.ts';
import { remember, uniqueBy } from '../../query/collections.ts';
import { BaseviewError } from '../../query/errors.ts';
import type { Query } from '../../query/query.ts';
import { refusal } from './errors.ts';
import { PARAMETER_PREFIX, type Settings } from './settings.ts';

const visible = new WeakMap<Access['views'], readonly Parameter[]>();

function visibleParameters({ views }: Access): readonly Parameter[] {
  return remember(visible, views, () => uniqueBy([...views.values()].flatMap(parametersOf), ({ name }) => name));
}

const settingOf = (parameter: string): string => PARAMETER_PREFIX + parameter.toLowerCase();

/** What SHOW gives for the parameters that a session has not set. */
export function parameterDefaults(access: Access): Settings {
  return Object.fromEntries(visibleParameters(access).map((each) => [settingOf(each.name), each.default ?? '']));
}

/** Fails if one of the settings is for no parameter of the caller's views, or has a value that it does not take. */
export function checkParameterSettings(settings: Settings, access: Access): void {
  for (const [setting, value] of Object.entries(settings)) {
    if (!setting.startsWith(PARAMETER_PREFIX)) continue;
    const known = visibleParameters(access);
    const name = known.find((each) => settingOf(each.name) === setting)?.name;
    try {
      checkParameter(name ?? setting.slice(PARAMETER_PREFIX.length), value, known);
    } catch (error) {
      throw error instanceof BaseviewError ? refusal(name ? '22023' : '42704', error.message) : error;
    }
  }
}

/** Of what the session has set, the values for this view's queries. */
export function parameterValues(view: View, set: Settings): Pick<Query, 'with'> {
  const values = parametersOf(view).flatMap(({ name }) => {
    const value = set[settingOf(name)];
    return value === undefined ? [] : [[name, value]];
  });
  return values.length > 0 ? { with: Object.fromEntries(values) } : {};
}

/** Whether each parameter that the field reads is set, or has a default. */
export function hasParameterValues({ parameters = [] }: ViewField, set: Settings, { generation }: Access): boolean {
  return parameters.every(
    (name) => (set[settingOf(name)] ?? generation.model.parameters.get(name)?.default) !== undefined,
  );
}
