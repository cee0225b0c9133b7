import { Braces, Database, Play } from 'lucide-react';
import { lazy, type ReactNode, useState } from 'react';
import { useCatalog } from '../api/catalog.ts';
import { addressOf } from '../shell/route.ts';
import { Boundary } from '../ui/boundary.tsx';
import { CopyButton } from '../ui/controls.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { documentOf } from './document.ts';
import type { Question } from './question.ts';
import type { Meta } from './use-result.ts';

const SqlDetails = lazy(() => import('./sql-details.tsx'));

export function CodeButtons({ question, meta }: { question: Question; meta: Meta | undefined }): ReactNode {
  const { isAdmin } = useCatalog().caller;
  const [open, setOpen] = useState<'graphql' | 'sql'>();
  const close = (): void => setOpen(undefined);
  const query = documentOf(question);
  return (
    <>
      <button type="button" className="button" onClick={() => setOpen('graphql')}>
        <Braces aria-hidden />
        GraphQL
      </button>
      {isAdmin && (
        <button type="button" className="button" disabled={!meta?.sql} onClick={() => setOpen('sql')}>
          <Database aria-hidden />
          SQL
        </button>
      )}
      {open === 'graphql' && (
        <Dialog title="GraphQL" subtitle="Post this to /graphql for the same answer." onClose={close}>
          <pre className="code">{query}</pre>
          <footer>
            <a className="button" href={addressOf('graphiql', { query })}>
              <Play aria-hidden />
              Open in GraphiQL
            </a>
            <CopyButton label="Copy" text={query} />
          </footer>
        </Dialog>
      )}
      {open === 'sql' && meta && (
        <Dialog
          title="SQL"
          subtitle={meta.rollup ? `Answered from the rollup ${meta.rollup}.` : 'No rollup was used.'}
          onClose={close}
        >
          <Boundary>
            <SqlDetails meta={meta} />
          </Boundary>
        </Dialog>
      )}
    </>
  );
}
