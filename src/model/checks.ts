import { BaseviewError } from '../query/errors.ts';
import { zoneName } from '../query/time-zone.ts';
import { checkGrains } from './grain-checks.ts';
import { isLeftOut, type Model, type ModelPath, type Problem } from './model.ts';
import { MAX_NAME_BYTES } from './naming.ts';
import { checkPipeline } from './schema/pipeline-checks.ts';
import { webhookTableKeys } from './schema/webhooks.ts';
import { didYouMean, unknownName } from './suggest.ts';
import { ownerOf, readableCompanions } from './table-kind.ts';
import { checkWebhooks } from './webhook-checks.ts';

/** What can be checked across entries without a database. */
export function checkModel(model: Model): Problem[] {
  const own = [checkTimeZones, checkTableNames, checkOriginKeys, checkAliases, checkParameterNames];
  return [...own, checkGrains, checkWebhooks, checkPipeline, checkFreshnessKeys].flatMap((check) => check(model));
}

function checkTimeZones({ settings, rollups }: Model): Problem[] {
  return [
    ...checkTimeZone(settings.time_zone, ['settings', 'time_zone']),
    ...checkTimeZone(settings.timestamp_zone ?? 'UTC', ['settings', 'timestamp_zone']),
    ...[...rollups].flatMap(([name, { time }]) =>
      time?.time_zone === undefined ? [] : checkTimeZone(time.time_zone, ['rollups', name, 'time', 'time_zone']),
    ),
  ];
}

function checkTimeZone(zone: string, at: ModelPath): Problem[] {
  try {
    zoneName(zone);
    return [];
  } catch (error) {
    if (!(error instanceof BaseviewError)) throw error;
  }
  const hint = didYouMean(zone, Intl.supportedValuesOf('timeZone')) ?? 'Use a name such as Europe/Berlin.';
  return [{ at, message: `Unknown time zone "${zone}"`, hint }];
}

function checkTableNames(model: Model): Problem[] {
  return [...model.tables.values()].flatMap((table): Problem[] => {
    const { name } = table;
    const taken = readableCompanions(table).find((each) => model.tables.has(each));
    if (taken) {
      const message = `The name "${taken}" is needed for what "${name}" keeps`;
      const hint = `Give one of them another name, or turn off the ${taken.slice(name.length + 1)} of "${name}".`;
      return [{ at: ['tables', taken], within: 'key', message, hint }];
    }
    const stored = [table.isBuilt && name, ...readableCompanions(table), table.companions.changes];
    const long = stored.find((each) => each && Buffer.byteLength(each) > MAX_NAME_BYTES);
    if (!long) return [];
    const message = `Postgres would cut "${long}" to ${MAX_NAME_BYTES} bytes`;
    return [{ at: ['tables', name], within: 'key', message, hint: 'Give the table an entry with a shorter name.' }];
  });
}

/** Refuses keys that the table's origin would ignore. A `filter` on a `from` table, for one, would filter nothing. */
function checkOriginKeys({ tables }: Model): Problem[] {
  return [...tables.values()].flatMap(({ name, origin, config, keepsHistory }) => {
    const place = (key: string) => ({ at: ['tables', name, key], within: 'key' }) as const;
    const misplaced = Object.keys(origin === 'webhook' ? {} : webhookTableKeys)
      .filter((key) => key in config)
      .map((key): Problem => ({ ...place(key), message: `"${key}" is only for tables with "webhook"` }));
    if (!config.valid || !keepsHistory) return misplaced;
    const message = 'A table either holds versions ("valid") or has them kept ("history"), not both';
    return [...misplaced, { ...place('valid'), message }];
  });
}

function checkFreshnessKeys(model: Model): Problem[] {
  return [...model.tables.values()].flatMap(({ name, origin, config }): Problem[] => {
    const keys = (['track_changes', 'max_staleness'] as const).filter((key) => config[key]);
    const at = ['tables', name, keys.at(-1) ?? ''];
    if (origin !== 'from' && keys.length > 0) {
      const hint = 'Baseview already knows when it changes a table that it fills. For a view, set this on its inputs.';
      return [{ at, within: 'key', message: `Only a table with "from" takes "${at[2]}"`, hint }];
    }
    if (keys.length < 2) return [];
    const hint = 'Keep "track_changes" for answers that are never stale, or "max_staleness" to avoid triggers.';
    return [{ at, within: 'key', message: `Table "${name}" has both "track_changes" and "max_staleness"`, hint }];
  });
}

function checkAliases(model: Model): Problem[] {
  return [...model.aliases].flatMap(([name, { of }]): Problem[] => {
    if (model.tables.has(name) || model.additions.has(name)) {
      return [{ at: ['aliases', name], within: 'key', message: `"${name}" is both a table and an alias` }];
    }
    if (ownerOf(model.tables, of) || isLeftOut(model, ['tables', of])) return [];
    const at = ['aliases', name, 'of'];
    const renamed = model.aliases.get(of)?.of;
    if (renamed) return [{ at, message: `"${of}" is itself an alias`, hint: `Name its table, "${renamed}".` }];
    return [{ at, ...unknownName('table', of, model.tables.keys()) }];
  });
}

/** Each is served as a name in GraphQL, and as a setting of the SQL port, where case does not count. */
function checkParameterNames({ parameters }: Model): Problem[] {
  const names = [...parameters.keys()];
  return names.flatMap((name): Problem[] => {
    const first = names.find((each) => each.toLowerCase() === name.toLowerCase());
    const why = /^[A-Za-z]\w{0,49}$/.test(name)
      ? first !== name && `it differs from "${first}" only in case`
      : 'use at most 50 of A to Z, digits and "_", and start with a letter';
    return why
      ? [{ at: ['parameters', name], within: 'key', message: `A parameter cannot be named "${name}": ${why}` }]
      : [];
  });
}
