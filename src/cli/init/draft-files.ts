import { Document, isMap, isScalar, type Pair, visit } from 'yaml';
import type { SurveyedTable } from '../../db/catalog/survey.ts';
import type { ModelFile } from '../../model/model.ts';
import { type DraftJoin, type DraftTable, draftTables, isAlias } from './draft-tables.ts';
import { type DraftView, draftViews } from './draft-views.ts';
import { isBookkeeping, settingsFiles } from './frameworks.ts';

/** By where they go: the section, and the key inside its entry. */
const COMMENTS: Record<string, string> = {
  'tables key': 'The database declares no key. This column has a different value in every row.',
  'tables joins': 'From child to parent. Each parent is named, with the columns here that point to it.',
  'tables has_many': 'Lets a query step down to these bridge tables, and on to their other side.',
  'tables dimensions': 'Every column is already a dimension. Formulas go here too, as in "name: a || b".',
  'tables measures': "Guessed from the columns' names. Any Postgres aggregate works.",
  aliases: 'A table under a second name, so that it can play a second role.',
  'views fields': 'Only these are served. Rename, remove and add to them freely.',
};

/** One file for each table, with its aliases and its view. */
export function draftFiles(surveyed: readonly SurveyedTable[]): ModelFile[] {
  const tables = draftTables(surveyed.filter((table) => !isBookkeeping(table)));
  const views = draftViews(tables);
  const files = tables.map((table) => ({ path: `${table.name}.yml`, text: fileText(table, views.get(table)) }));
  return [...settingsFiles(surveyed), ...files];
}

function mapOf<Value>(entries: readonly (readonly [string, Value])[]): Map<string, Value> | undefined {
  return entries.length > 0 ? new Map(entries) : undefined;
}

function joinEntry({ foreignKey: { columns, parentColumns }, parent }: DraftJoin): unknown {
  const listed = (names: readonly string[]) => (names.length === 1 ? names[0] : names);
  const isToKey = JSON.stringify(parentColumns) === JSON.stringify(parent.surveyed.primaryKey);
  return isToKey ? listed(columns) : { by: listed(columns), to: listed(parentColumns) };
}

function joinEntries(joins: readonly DraftJoin[]): Map<string, unknown> | undefined {
  return mapOf(joins.map((join) => [join.name, joinEntry(join)]));
}

function aliasEntry({ parent, onward }: DraftJoin): unknown {
  return onward.length > 0 ? { of: parent.name, joins: joinEntries(onward) } : parent.name;
}

function fileText({ name, surveyed, joins, bridges, measures }: DraftTable, view: DraftView | undefined): string {
  const table = {
    from: surveyed.from,
    description: surveyed.comment,
    key: surveyed.isKeyGuessed ? surveyed.primaryKey[0] : undefined,
    joins: joinEntries(joins),
    has_many: bridges.length > 0 ? bridges.map((bridge) => bridge.name) : undefined,
    dimensions: mapOf(
      surveyed.columns.flatMap(({ name, comment }) => (comment ? [[name, { description: comment }] as const] : [])),
    ),
    measures,
  };
  const fields = view && new Map<string, unknown>([...view.dimensions, ...view.measures]);
  // A view's name can hold only ASCII, so any other name lives on as its label.
  const label = /\P{ASCII}/u.test(surveyed.name) ? surveyed.name : undefined;
  const content = {
    tables: { [name]: table },
    aliases: mapOf(joins.filter(isAlias).map((join) => [join.name, aliasEntry(join)])),
    views: view && { [view.name]: { base: name, label, description: surveyed.comment, time: view.time, fields } },
  };
  const document = new Document(content, { aliasDuplicateObjects: false });
  tidy(document, [...(view?.measures.keys() ?? [])][0]);
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

function tidy(document: Document, firstMeasure: string | undefined): void {
  const keyOf = (pair: Pair): unknown => isScalar(pair.key) && pair.key.value;
  visit(document, {
    Seq(_, list) {
      list.flow = true;
    },
    Pair(index, pair, ancestors) {
      const [section = keyOf(pair), entry, key] = ancestors.flatMap((node) => ('key' in node ? [keyOf(node)] : []));
      if (!isScalar(pair.key)) return;
      const isSection = isMap(document.contents) && document.contents.items.includes(pair as never);
      if (isSection) pair.key.spaceBefore = index !== 0;
      const comment = isSection ? COMMENTS[String(section)] : entry && !key && COMMENTS[`${section} ${keyOf(pair)}`];
      if (comment) pair.key.commentBefore = ` ${comment}`;
      if (key === 'fields' && keyOf(pair) === firstMeasure && index !== 0) pair.key.spaceBefore = true;
    },
  });
}
