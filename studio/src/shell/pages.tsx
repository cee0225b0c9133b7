import { Compass, Lock, MapPinOff, Network, SquareTerminal, Workflow } from 'lucide-react';
import { lazy, type ReactNode, useEffect } from 'react';
import { useCatalog } from '../api/catalog.ts';
import { ExplorePage } from '../explore/page.tsx';
import { Boundary } from '../ui/boundary.tsx';
import { Empty } from '../ui/states.tsx';
import { useRoute } from './route.ts';

function GraphiqlPage(): ReactNode {
  const { parameters } = useRoute();
  return <iframe key={String(parameters)} title="GraphiQL" src={`graphiql.html#${parameters}`} />;
}

export const PAGES = [
  { name: 'explore', title: 'Explore', icon: Compass, Page: ExplorePage },
  { name: 'model', title: 'Model', icon: Network, Page: lazy(() => import('../model/page.tsx')) },
  {
    name: 'pipeline',
    title: 'Pipeline',
    icon: Workflow,
    Page: lazy(() => import('../pipeline/page.tsx')),
    forAdmins: true,
  },
  { name: 'graphiql', title: 'GraphiQL', icon: SquareTerminal, Page: GraphiqlPage },
];

export function CurrentPage(): ReactNode {
  const { caller } = useCatalog();
  const route = useRoute();
  const page = PAGES.find(({ name }) => name === route.page);
  useEffect(() => {
    document.title = page ? `${page.title} · Baseview` : 'Baseview';
  }, [page]);
  if (!page) return <Empty icon={MapPinOff} title="There is no such page" hint="Choose one from the bar above." />;
  if (page.forAdmins && !caller.isAdmin) {
    return (
      <Empty
        icon={Lock}
        title={`${page.title} is for admins`}
        hint="It needs a token with the profile baseview:admin."
      />
    );
  }
  return (
    <Boundary key={page.name}>
      <page.Page />
    </Boundary>
  );
}
