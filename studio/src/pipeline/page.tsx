import { Play } from 'lucide-react';
import type { ReactNode } from 'react';
import { useRoute } from '../shell/route.ts';
import { PageHead } from '../ui/page-parts.tsx';
import { Loaded } from '../ui/states.tsx';
import { ActionButton, build } from './actions.tsx';
import { Deliveries, SetAside } from './events.tsx';
import { Lineage } from './lineage.tsx';
import { Runs } from './runs.tsx';
import { Speed } from './speed.tsx';
import { type Pipeline, usePipeline } from './state.ts';
import { Tests } from './tests.tsx';

const failures = (items: readonly { status: string | null }[] = []): number =>
  items.filter(({ status }) => status === 'FAILED').length;

const setAsideCount = (pipeline: Pipeline | undefined): number | undefined =>
  pipeline?.webhooks.flatMap(({ tables }) => tables).reduce((sum, { setAside }) => sum + setAside, 0);

export default function PipelinePage(): ReactNode {
  const pipeline = usePipeline();
  // Reading this renders the page at each poll, which keeps "5 minutes ago" true while nothing else changes.
  const { data, dataUpdatedAt } = pipeline;
  const closedWebhooks = data?.webhooks.filter(({ unsetSecrets }) => unsetSecrets.length > 0);
  const tabs = [
    { name: 'lineage', title: 'Lineage', Tab: Lineage, alerts: failures(data?.tables) },
    { name: 'runs', title: 'Runs', Tab: Runs },
    { name: 'tests', title: 'Tests', Tab: Tests, alerts: failures(data?.tests) },
    { name: 'deliveries', title: 'Deliveries', Tab: Deliveries, alerts: closedWebhooks?.length },
    { name: 'set-aside', title: 'Set aside', Tab: SetAside, alerts: setAsideCount(data) },
    {
      name: 'speed',
      title: 'Rollups and copies',
      Tab: Speed,
      alerts: data?.rollups.filter(({ error }) => error).length,
    },
  ] as const;
  const chosen = useRoute().parameters.get('tab');
  const { name, Tab } = tabs.find((tab) => tab.name === chosen) ?? tabs[0];
  return (
    <>
      <PageHead page="pipeline" title="Pipeline" tabs={tabs} current={name}>
        {data && <span className="muted">Checked at {new Date(dataUpdatedAt).toLocaleTimeString()}</span>}
        <ActionButton className="primary" task={build({})}>
          <Play aria-hidden />
          Build all
        </ActionButton>
      </PageHead>
      <Loaded query={pipeline}>{(loaded) => <Tab pipeline={loaded} />}</Loaded>
    </>
  );
}
