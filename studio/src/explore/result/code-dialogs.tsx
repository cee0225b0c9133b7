import { Braces, Code, Database, FileCode, Play } from 'lucide-react';
import { lazy, type ReactNode, useState } from 'react';
import { useCatalog } from '../../api/catalog.ts';
import { addressOf } from '../../shell/route.ts';
import { Boundary } from '../../ui/boundary.tsx';
import { CopyButton } from '../../ui/controls.tsx';
import { Dialog } from '../../ui/dialog.tsx';
import { Menu } from '../../ui/popover.tsx';
import { documentOf } from '../query/document.ts';
import type { Explored } from '../query/exploration.ts';
import type { QueryArguments } from '../query/question.ts';
import type { Result } from './use-result.ts';

const SqlDetails = lazy(() => import('./sql-details.tsx'));
const YamlDetails = lazy(() => import('./yaml-details.tsx'));

function GraphqlDetails({ document }: { document: string }): ReactNode {
  return (
    <>
      <pre className="code">{document}</pre>
      <footer>
        <a className="button" href={addressOf('graphiql', { query: document })}>
          <Play aria-hidden />
          Open in GraphiQL
        </a>
        <CopyButton label="Copy" text={document} />
      </footer>
    </>
  );
}

export function CodeButtons({
  query,
  result,
  ...explored
}: Explored & { query: QueryArguments; result?: Result }): ReactNode {
  const { isAdmin } = useCatalog().caller;
  const [open, setOpen] = useState<'graphql' | 'yaml' | 'sql'>();
  const close = (): void => setOpen(undefined);
  const trigger = (
    <button type="button" className="button" disabled={!result}>
      <Code aria-hidden />
      Code
    </button>
  );
  const items = [
    { label: 'GraphQL', icon: Braces, onClick: () => setOpen('graphql') },
    { label: 'Copy as YAML', icon: FileCode, onClick: () => setOpen('yaml') },
    ...(isAdmin ? [{ label: 'SQL', icon: Database, onClick: () => setOpen('sql') }] : []),
  ];
  return (
    <>
      <Menu label="Code" trigger={trigger} items={items} />
      {open === 'graphql' && result && (
        <Dialog title="GraphQL" subtitle="Post this to /graphql for the same answer." onClose={close}>
          <GraphqlDetails document={documentOf(query, result.totals)} />
        </Dialog>
      )}
      {open === 'yaml' && result && (
        <Dialog
          title="Save this query"
          subtitle="Add this to a file of the model, and it is offered here. It keeps the rows and columns, but not the chart, the pivot, subtotals or a formula’s format."
          onClose={close}
        >
          <Boundary>
            <YamlDetails query={{ ...query, limit: explored.exploration.limit }} columns={result.columns} />
          </Boundary>
        </Dialog>
      )}
      {open === 'sql' && result && (
        <Dialog
          title="SQL"
          subtitle={result.meta.rollup ? `Answered from the rollup ${result.meta.rollup}.` : 'No rollup was used.'}
          onClose={close}
        >
          <Boundary>
            <SqlDetails meta={result.meta} />
          </Boundary>
        </Dialog>
      )}
    </>
  );
}
