import { type ReactNode, useState } from 'react';
import { formatCount } from '../results/format.ts';
import { navigate } from '../shell/route.ts';
import { matches, SearchBox, Segments } from './controls.tsx';
import { type Box, Graph } from './graph.tsx';
import { type Arrow, around } from './graph-layout.ts';

/** Up to this many tables can be read in one picture. */
const FEW_TABLES = 16;

const REACHES = [
  { value: '1', label: 'Neighbours' },
  { value: '3', label: 'Three steps' },
  { value: 'all', label: 'All tables' },
] as const;

interface TableMapProps {
  label: string;
  /** A box's `mark` stands beside its name in the list. */
  boxes: readonly (Box & { readonly mark?: ReactNode })[];
  arrows: readonly Arrow[];
  selected: string;
  addressOfTable: (name: string) => string;
  /** The details of the selected table. */
  children: ReactNode;
}

/** A searchable list of tables, and a picture of the selected one's surroundings. Selecting a neighbour walks on. */
export function TableMap({ label, boxes, arrows, selected, addressOfTable, children }: TableMapProps): ReactNode {
  const [search, setSearch] = useState('');
  const [chosenReach, setReach] = useState<(typeof REACHES)[number]['value']>();
  const reach = chosenReach ?? (boxes.length > FEW_TABLES ? '1' : 'all');
  const near = reach === 'all' ? undefined : around(selected, arrows, Number(reach));
  const shown = boxes.filter(({ id }) => near?.shown.has(id) ?? true);
  const found = boxes
    .filter(({ id }) => matches(search, id))
    .toSorted((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  const select = (name: string): void => navigate(addressOfTable(name));
  const openFirst = (): void => {
    const best = found.find(({ id }) => id === search.trim()) ?? found[0];
    if (best) select(best.id);
  };
  return (
    <div className="with-sidebar with-details">
      <div className="sidebar">
        <SearchBox label="Search tables" value={search} onChange={setSearch} onEnter={openFirst} />
        <nav className="table-links" aria-label="Tables">
          {found.map(({ id, mark }) => (
            <a key={id} className="item" href={addressOfTable(id)} aria-current={id === selected}>
              <span className="clip">{id}</span>
              {mark}
            </a>
          ))}
          {found.length === 0 && <p className="note">No table matches.</p>}
        </nav>
      </div>
      <div className="table-map">
        <div className="chips">
          <Segments label="Tables drawn" value={reach} options={REACHES} onChange={setReach} />
          <span className="note">
            {formatCount(shown.length)} of {formatCount(boxes.length, 'table')}
          </span>
          {near && near.leftOut > 0 && (
            <span className="badge warning">No room for {formatCount(near.leftOut)} more</span>
          )}
        </div>
        <Graph label={label} boxes={shown} arrows={arrows} selected={selected} onSelect={select} />
      </div>
      <aside className="details" aria-label="Table">
        {children}
      </aside>
    </div>
  );
}
