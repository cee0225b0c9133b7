import { Compass, SearchX } from 'lucide-react';
import { type ReactNode, useDeferredValue } from 'react';
import { type Field, fieldCount, labelOfField, useCatalog, type View } from '../api/catalog.ts';
import { pick } from '../explore/query/columns.ts';
import { exploreAddress } from '../explore/query/exploration.ts';
import { useSavedQueries } from '../explore/use-saved-queries.ts';
import { joinsAddress, viewAddress } from '../shell/addresses.ts';
import { useRoute } from '../shell/route.ts';
import { matches } from '../ui/controls.tsx';
import { FieldIcon } from '../ui/field-icon.tsx';
import { List } from '../ui/list.tsx';
import { Facts, linksTo } from '../ui/page-parts.tsx';
import { Empty, InlineError, Notice } from '../ui/states.tsx';
import { FieldSource, useSources, type ViewSources } from './sources.tsx';

interface FieldTableProps {
  view: View;
  fields: readonly Field[];
  isMeasure: boolean;
  sources: ViewSources['measures'] | undefined;
}

function FieldTable({ view, fields, isMeasure, sources }: FieldTableProps): ReactNode {
  if (fields.length === 0) return null;
  const link = (field: Field): ReactNode => (
    <a className="row" href={exploreAddress({ view: view.name, fields: [pick(field, view)] })}>
      <FieldIcon type={field.type} isMeasure={isMeasure} />
      {field.label}
    </a>
  );
  const about = ({ name, description, group, deprecated, requires }: Field): ReactNode => {
    const source = sources?.find((field) => field.name === name)?.source;
    return (
      (description || source || group || deprecated || requires.length > 0) && (
        <div>
          {group && <span className="badge muted">{group}</span>}
          {deprecated && <p className="warning">Deprecated: {deprecated}</p>}
          {description && <p className={source ? undefined : 'muted'}>{description}</p>}
          {requires.length > 0 && (
            <p className="muted">
              Needs one value of {requires.map((each) => labelOfField(view, each)).join(' and ')} in each group.
            </p>
          )}
          {source && <FieldSource {...source} />}
        </div>
      )
    );
  };
  return (
    <div className="card field-table">
      <List
        label={`${isMeasure ? 'Measures' : 'Dimensions'} of ${view.label}`}
        items={fields}
        keyOf={({ name }) => name}
        columns={[
          { title: isMeasure ? 'Measure' : 'Dimension', cell: link },
          { title: 'Name in the API', cell: ({ name }) => <code>{name}</code> },
          { title: 'Type', cell: ({ type, format }) => <span className="badge">{format ?? type.toLowerCase()}</span> },
          { title: sources ? 'Definition' : 'Description', cell: about },
        ]}
      />
    </div>
  );
}

function ViewArticle({ view }: { view: View }): ReactNode {
  const { data: sources, error } = useSources(view.name);
  const saved = useSavedQueries(view).map(({ name, label, address }) => (
    <a key={name} className="link row" href={address}>
      {label}
    </a>
  ));
  const hierarchies = view.hierarchies.map(({ label, levels }) => (
    <p key={label}>{levels.map((level) => labelOfField(view, level)).join(' → ')}</p>
  ));
  const parameters = view.parameters.map(({ name, description, default: usual }) => (
    <p key={name}>
      <code>{usual === null ? name : `${name} = ${usual}`}</code> <span className="muted">{description}</span>
    </p>
  ));
  return (
    <article className="document">
      <header className="row">
        <div>
          <h2>
            {view.label} <code className="muted">{view.name}</code>
          </h2>
          <p className="muted">{view.description}</p>
        </div>
        <span className="spacer" />
        <a className="button" href={exploreAddress({ view: view.name })}>
          <Compass aria-hidden />
          Explore
        </a>
      </header>
      {view.unavailable && <Notice tone="warning">{view.unavailable}</Notice>}
      <InlineError error={error} />
      <div className="view-facts">
        <Facts
          facts={{
            'Counts the rows of': sources && linksTo(sources.bases, joinsAddress),
            'Always filtered by': sources?.filter && <code>{sources.filter}</code>,
            Hierarchies: hierarchies.length > 0 && hierarchies,
            Parameters: parameters.length > 0 && parameters,
            'Saved queries': saved.length > 0 && saved,
          }}
        />
      </div>
      <FieldTable view={view} fields={view.measures} sources={sources?.measures} isMeasure />
      <FieldTable view={view} fields={view.dimensions} sources={sources?.dimensions} isMeasure={false} />
    </article>
  );
}

/** The view with only the fields that match; the view's own name counts for each. */
function narrowed(view: View, search: string): View {
  const found = ({ name, label, description, group }: Field): boolean =>
    matches(search, name, label, description, group, view.name, view.label);
  if (matches(search, view.description)) return view;
  return { ...view, measures: view.measures.filter(found), dimensions: view.dimensions.filter(found) };
}

export function ViewDocs({ search }: { search: string }): ReactNode {
  const sought = useDeferredValue(search);
  const views = useCatalog()
    .views.map((view) => narrowed(view, sought))
    .filter(fieldCount);
  const chosen = useRoute().parameters.get('view');
  const view = views.find(({ name }) => name === chosen) ?? views[0];
  if (!view)
    return (
      <Empty icon={SearchX} title="No view or field found" hint="The search covers names, labels and descriptions." />
    );
  return (
    <div className="with-sidebar">
      <nav className="sidebar view-links" aria-label="Views">
        {views.map((listed) => (
          <a key={listed.name} className="item" href={viewAddress(listed.name)} aria-current={listed === view}>
            <span className="clip">{listed.label}</span>
            <span className="muted">{fieldCount(listed)}</span>
          </a>
        ))}
      </nav>
      <ViewArticle key={view.name} view={view} />
    </div>
  );
}
