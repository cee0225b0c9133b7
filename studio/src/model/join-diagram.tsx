import { useQuery } from '@tanstack/react-query';
import { Copy, SearchX, Table2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Field } from '../api/catalog.ts';
import { request } from '../api/client.ts';
import { formatCount } from '../results/format.ts';
import { matches } from '../ui/controls.tsx';
import { FieldIcon } from '../ui/field-icon.tsx';
import { type Box, Graph } from '../ui/graph.tsx';
import type { Arrow } from '../ui/graph-layout.ts';
import { Facts } from '../ui/page-parts.tsx';
import { Empty, Loaded } from '../ui/states.tsx';

interface Join {
  readonly parent: string;
  readonly by: readonly string[];
  readonly to: readonly string[];
  readonly kind: 'KEY' | 'RANGE' | 'AS_OF';
}

interface Table {
  readonly name: string;
  readonly description: string | null;
  readonly aliasOf: string | null;
  readonly key: readonly string[];
  readonly dimensions: readonly Pick<Field, 'name' | 'type'>[];
  readonly joins: readonly Join[];
  readonly hasMany: readonly string[];
}

const TABLES = `{
  catalog { tables { name description aliasOf key dimensions { name type } joins { parent by to kind } hasMany } }
}`;

const JOIN_KINDS = { KEY: '', RANGE: ' (in a range)', AS_OF: ' (as of a time)' };

function boxOf({ name, aliasOf, dimensions }: Table): Box {
  const content = (
    <>
      {aliasOf ? <Copy aria-hidden /> : <Table2 aria-hidden />}
      <strong className="clip">{name}</strong>
      <small className="clip">{aliasOf ? `Alias of ${aliasOf}` : formatCount(dimensions.length, 'field')}</small>
    </>
  );
  return { id: name, content };
}

function TableDetails({ table }: { table: Table }): ReactNode {
  const joins = table.joins.map(({ parent, by, to, kind }) => (
    <div key={parent}>
      <code>
        {by.join(', ')} → {parent}
        {to.length > 0 && `.${to.join(', ')}`}
      </code>
      {JOIN_KINDS[kind]}
    </div>
  ));
  const fields = table.dimensions.map(({ name, type }) => (
    <div key={name} className="row">
      <FieldIcon type={type} isMeasure={false} />
      <span className="clip">{name}</span>
      <span className="spacer" />
      <span className="muted">{type.toLowerCase()}</span>
    </div>
  ));
  return (
    <>
      <h2>{table.name}</h2>
      {table.description && <p className="muted">{table.description}</p>}
      <Facts
        facts={{
          'Alias of': table.aliasOf,
          Key: table.key.join(', '),
          Joins: joins.length > 0 && joins,
          'Has many': table.hasMany.join(', '),
          Fields: fields,
        }}
      />
    </>
  );
}

function Diagram({ tables, search }: { tables: readonly Table[]; search: string }): ReactNode {
  const [selected, setSelected] = useState<string>();
  const arrows = tables.flatMap(({ name, joins }) =>
    joins.map(({ parent, kind }): Arrow => ({ from: name, to: parent, dashed: kind !== 'KEY' })),
  );
  const found = new Set(tables.map(({ name }) => name).filter((name) => matches(search, name)));
  const neighbours = new Set(arrows.flatMap(({ from, to }) => (found.has(from) || found.has(to) ? [from, to] : [])));
  const shown = tables.filter(({ name }) => found.has(name) || neighbours.has(name));
  const table = shown.find(({ name }) => name === selected) ?? shown.find(({ name }) => found.has(name));
  if (!table)
    return <Empty icon={SearchX} title="No table found" hint="The search covers the names of tables and aliases." />;
  return (
    <div className="with-details">
      <Graph
        label="Joins, from child to parent"
        boxes={shown.map(boxOf)}
        arrows={arrows}
        selected={table.name}
        onSelect={setSelected}
      />
      <aside className="details" aria-label="Table">
        <TableDetails table={table} />
      </aside>
    </div>
  );
}

export default function JoinDiagram({ search }: { search: string }): ReactNode {
  const tables = useQuery({
    queryKey: ['tables'],
    queryFn: ({ signal }) => request<{ catalog: { tables: Table[] } }>(TABLES, {}, signal),
  });
  return <Loaded query={tables}>{({ catalog }) => <Diagram tables={catalog.tables} search={search} />}</Loaded>;
}
