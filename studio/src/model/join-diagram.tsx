import { useQuery } from '@tanstack/react-query';
import { Copy, Table2 } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Field } from '../api/catalog.ts';
import { request } from '../api/client.ts';
import { formatCount } from '../results/format.ts';
import { joinsAddress, lineageAddress } from '../shell/addresses.ts';
import { useRoute } from '../shell/route.ts';
import { FieldIcon } from '../ui/field-icon.tsx';
import type { Box } from '../ui/graph.tsx';
import type { Arrow } from '../ui/graph-layout.ts';
import { Facts, linksTo } from '../ui/page-parts.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { TableMap } from '../ui/table-map.tsx';

interface Join {
  readonly parent: string;
  readonly by: readonly string[];
  readonly to: readonly string[];
  readonly kind: 'KEY' | 'RANGE' | 'AS_OF' | 'SEQUENCE';
}

interface Table {
  readonly name: string;
  readonly description: string | null;
  readonly aliasOf: string | null;
  readonly modelTable: string;
  readonly key: readonly string[];
  readonly dimensions: readonly Pick<Field, 'name' | 'type'>[];
  readonly joins: readonly Join[];
  readonly hasMany: readonly string[];
}

const TABLES = `{
  catalog { tables { name description aliasOf modelTable key dimensions { name type } joins { parent by to kind } hasMany } }
}`;

const JOIN_KINDS = { KEY: '', RANGE: ' (in a range)', AS_OF: ' (as of a time)', SEQUENCE: ' (nearest in time)' };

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

function TableDetails({ table, tables }: { table: Table; tables: readonly Table[] }): ReactNode {
  const children = tables
    .filter(({ joins }) => joins.some(({ parent }) => parent === table.name))
    .map(({ name }) => name);
  const joins = table.joins.map(({ parent, by, to, kind }) => (
    <div key={parent}>
      <code>
        {by.join(', ')} → {linksTo([parent], joinsAddress)}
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
      <a className="link" href={lineageAddress(table.modelTable)}>
        Where its rows come from
      </a>
      <Facts
        facts={{
          'Alias of': table.aliasOf && linksTo([table.aliasOf], joinsAddress),
          Key: table.key.join(', '),
          Joins: joins.length > 0 && joins,
          'Joined from': linksTo(children, joinsAddress),
          'Has many': linksTo(table.hasMany, joinsAddress),
          Fields: fields,
        }}
      />
    </>
  );
}

function Diagram({ tables }: { tables: readonly Table[] }): ReactNode {
  const selected = useRoute().parameters.get('table');
  const arrows = tables.flatMap(({ name, joins }) =>
    joins.map(({ parent, kind }): Arrow => ({ from: name, to: parent, dashed: kind !== 'KEY' })),
  );
  const [mostJoined] = tables.toSorted((a, b) => b.joins.length - a.joins.length);
  const table = tables.find(({ name }) => name === selected) ?? mostJoined;
  if (!table) return <Empty icon={Table2} title="No tables" hint="Tables appear here once their columns are known." />;
  return (
    <TableMap
      label="Joins, from child to parent"
      boxes={tables.map(boxOf)}
      arrows={arrows}
      selected={table.name}
      addressOfTable={joinsAddress}
    >
      <TableDetails table={table} tables={tables} />
    </TableMap>
  );
}

export default function JoinDiagram(): ReactNode {
  const tables = useQuery({
    queryKey: ['tables'],
    queryFn: ({ signal }) => request<{ catalog: { tables: Table[] } }>(TABLES, {}, signal),
  });
  return <Loaded query={tables}>{({ catalog }) => <Diagram tables={catalog.tables} />}</Loaded>;
}
