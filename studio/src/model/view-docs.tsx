import { Compass, SearchX } from 'lucide-react';
import { type ReactNode, useDeferredValue } from 'react';
import { type Field, fieldCount, useCatalog, type View } from '../api/catalog.ts';
import { exploreAddress, pick } from '../explore/exploration.ts';
import { addressOf, useRoute } from '../shell/route.ts';
import { matches } from '../ui/controls.tsx';
import { FieldIcon } from '../ui/field-icon.tsx';
import { List } from '../ui/list.tsx';
import { Empty } from '../ui/states.tsx';

function FieldTable({
  view,
  fields,
  isMeasure,
}: {
  view: View;
  fields: readonly Field[];
  isMeasure: boolean;
}): ReactNode {
  if (fields.length === 0) return null;
  const link = (field: Field): ReactNode => (
    <a className="row" href={exploreAddress({ view: view.name, fields: [pick(field, view)] })}>
      <FieldIcon type={field.type} isMeasure={isMeasure} />
      {field.label}
    </a>
  );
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
          { title: 'Description', cell: ({ description }) => <span className="muted">{description}</span> },
        ]}
      />
    </div>
  );
}

/** The view with only the fields that match; the view's own name counts for each. */
function narrowed(view: View, search: string): View {
  const found = ({ name, label, description }: Field): boolean =>
    matches(search, name, label, description, view.name, view.label);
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
          <a
            key={listed.name}
            className="item"
            href={addressOf('model', { view: listed.name })}
            aria-current={listed === view}
          >
            <span className="clip">{listed.label}</span>
            <span className="muted">{fieldCount(listed)}</span>
          </a>
        ))}
      </nav>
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
        {view.unavailable && <p className="inline-error">{view.unavailable}</p>}
        <FieldTable view={view} fields={view.measures} isMeasure />
        <FieldTable view={view} fields={view.dimensions} isMeasure={false} />
      </article>
    </div>
  );
}
