import './model.css';
import { lazy, type ReactNode, useState } from 'react';
import { useCatalog } from '../api/catalog.ts';
import { useRoute } from '../shell/route.ts';
import { Boundary } from '../ui/boundary.tsx';
import { SearchBox } from '../ui/controls.tsx';
import { PageHead } from '../ui/page-parts.tsx';
import { ViewDocs } from './view-docs.tsx';

const JoinDiagram = lazy(() => import('./join-diagram.tsx'));

const DOCS = { name: 'views', title: 'Views and fields' };
const JOINS = { name: 'joins', title: 'Join diagram' };

export default function ModelPage(): ReactNode {
  const { isAdmin } = useCatalog().caller;
  const [search, setSearch] = useState('');
  const tab = useRoute().parameters.get('tab') === JOINS.name && isAdmin ? JOINS : DOCS;
  return (
    <>
      <PageHead page="model" title="Model" tabs={isAdmin ? [DOCS, JOINS] : [DOCS]} current={tab.name}>
        {tab === DOCS && <SearchBox label="Search views and fields" value={search} onChange={setSearch} />}
      </PageHead>
      <Boundary>{tab === DOCS ? <ViewDocs search={search} /> : <JoinDiagram />}</Boundary>
    </>
  );
}
