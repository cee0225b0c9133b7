// Readers for grains and units. The model's own are not known here, so the planner refuses a name that it lacks.
import { badQuery } from '../errors.ts';
import { GRAINS, type OwnGrain, TIME_UNITS, TO_DATE_STARTS } from '../query.ts';

export const GRAIN_NAME = /^[a-z]\w{0,62}$/i;

function builtInOrOwn<Choice extends string>(
  choices: readonly Choice[],
): (value: unknown, at: string) => Choice | OwnGrain {
  return (value, at) => {
    const name = typeof value === 'string' && GRAIN_NAME.test(value) ? value.toUpperCase() : undefined;
    const choice = choices.find((each) => each === name);
    if (choice) return choice;
    if (name && name !== 'ALL' && !GRAINS.some((grain) => grain === name)) return name as OwnGrain;
    throw badQuery(`${at} must be one of: ${choices.join(', ')}, or a grain of the model's own calendars.`);
  };
}

export const readGrain = builtInOrOwn(GRAINS);
export const readTimeUnit = builtInOrOwn(TIME_UNITS);
export const readToDateStart = builtInOrOwn(TO_DATE_STARTS);
