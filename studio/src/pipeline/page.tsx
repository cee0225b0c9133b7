import { Play, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { useRoute } from '../shell/route.ts';
import { PageHead } from '../ui/page-parts.tsx';
import { Loaded, Spinner } from '../ui/states.tsx';
import { Deliveries, SetAside } from './events.tsx';
import { Lineage } from './lineage.tsx';
import { ActionButton } from './parts.tsx';
import { Runs, Tests } from './runs.tsx';
import { type Actions, build, type Pipeline, useActions, usePipeline } from './state.ts';

const failures = (items: readonly { status: string | null }[] = []): number =>
  items.filter(({ status }) => status === 'FAILED').length;

const setAsideCount = (pipeline: Pipeline | undefined): number | undefined =>
  pipeline?.webhooks.flatMap(({ tables }) => tables).reduce((sum, { setAside }) => sum + setAside, 0);

function Outcome({ actions }: { actions: Actions }): ReactNode {
  if (actions.isIdle) return null;
  return (
    <div className="toast" role={actions.error ? 'alert' : 'status'}>
      {actions.isPending && <Spinner />}
      <span className={actions.error ? 'danger' : undefined}>
        {actions.error?.message ?? actions.data ?? 'Working…'}
      </span>
      {!actions.isPending && (
        <button type="button" className="button quiet" aria-label="Dismiss" onClick={actions.reset}>
          <X />
        </button>
      )}
    </div>
  );
}

export default function PipelinePage(): ReactNode {
  const pipeline = usePipeline();
  const actions = useActions();
  // Reading this renders the page at each poll, which keeps "5 minutes ago" true while nothing else changes.
  const { data, dataUpdatedAt } = pipeline;
  const tabs = [
    { name: 'lineage', title: 'Lineage', Tab: Lineage, alerts: failures(data?.tables) },
    { name: 'runs', title: 'Runs', Tab: Runs },
    { name: 'tests', title: 'Tests', Tab: Tests, alerts: failures(data?.tests) },
    { name: 'deliveries', title: 'Deliveries', Tab: Deliveries },
    { name: 'set-aside', title: 'Set aside', Tab: SetAside, alerts: setAsideCount(data) },
  ] as const;
  const chosen = useRoute().parameters.get('tab');
  const { name, Tab } = tabs.find((tab) => tab.name === chosen) ?? tabs[0];
  return (
    <>
      <PageHead page="pipeline" title="Pipeline" tabs={tabs} current={name}>
        {data && <span className="muted">Checked at {new Date(dataUpdatedAt).toLocaleTimeString()}</span>}
        <ActionButton primary actions={actions} action={() => build({})}>
          <Play aria-hidden />
          Build all
        </ActionButton>
      </PageHead>
      <Loaded query={pipeline}>{(loaded) => <Tab pipeline={loaded} actions={actions} />}</Loaded>
      <Outcome actions={actions} />
    </>
  );
}
