import { Bookmark, ChartColumn, ChartLine, Compass, Sigma } from 'lucide-react';
import type { ReactNode } from 'react';
import { isTime } from '../api/catalog.ts';
import { Empty } from '../ui/states.tsx';
import { pick } from './query/columns.ts';
import type { Exploring } from './query/exploration.ts';
import { useReasons } from './use-reasons.ts';
import { useSavedQueries } from './use-saved-queries.ts';

/** The empty page offers a first chart in one click, and the view's saved queries. */
export function Starters({ view, change }: Exploring): ReactNode {
  const [measure] = view.measures;
  const reasons = useReasons(view, { fields: measure ? [{ name: measure.name }] : [] });
  const saved = useSavedQueries(view);
  const related = view.dimensions.filter(({ name }) => !reasons.has(name));
  const time = related.find(({ name }) => name === view.time) ?? related.find(({ type }) => isTime(type));
  const category = related.find(({ type }) => type === 'TEXT');
  const starters = measure && [
    ...(time ? [{ icon: ChartLine, label: `${measure.label} over time`, fields: [time, measure] }] : []),
    ...(category
      ? [{ icon: ChartColumn, label: `${measure.label} by ${category.label}`, fields: [category, measure] }]
      : []),
    { icon: Sigma, label: `${measure.label} overall`, fields: [measure] },
  ];
  return (
    <Empty
      icon={Compass}
      title={`Explore ${view.label}`}
      hint="Pick measures to calculate and dimensions to group them by."
    >
      <div className="starters">
        {starters?.map(({ icon: Icon, label, fields }) => (
          <button
            key={label}
            type="button"
            className="card"
            onClick={() => change({ fields: fields.map((field) => pick(field, view)) })}
          >
            <Icon aria-hidden />
            {label}
          </button>
        ))}
      </div>
      {saved.length > 0 && (
        <nav className="starters" aria-label="Saved queries">
          {saved.map(({ name, label, description, address }) => (
            <a key={name} className="card" href={address}>
              <Bookmark aria-hidden />
              {label}
              {description && <span className="note">{description}</span>}
            </a>
          ))}
        </nav>
      )}
    </Empty>
  );
}
