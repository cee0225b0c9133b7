import './explore.css';
import { EyeOff, Hourglass, Layers, SlidersHorizontal, Unlink } from 'lucide-react';
import type { ReactNode } from 'react';
import { fieldCount, useCatalog } from '../api/catalog.ts';
import { addressOf, navigate, useRoute } from '../shell/route.ts';
import { Empty } from '../ui/states.tsx';
import { QueryBar } from './bar/query-bar.tsx';
import { FieldPicker } from './field-picker.tsx';
import { unknownNames } from './query/edits.ts';
import { type Exploring, exploreAddress, readExploration } from './query/exploration.ts';
import { type Question, questionOf, unsetParameters } from './query/question.ts';
import { ResultPanel } from './result/panel.tsx';
import { Starters } from './starters.tsx';
import { useReasons } from './use-reasons.ts';

function Outcome({ question, ...exploring }: Exploring & { question: Question }): ReactNode {
  if (exploring.exploration.fields.length === 0) return <Starters {...exploring} />;
  const [unset] = unsetParameters(exploring);
  if (!unset) return <ResultPanel {...exploring} question={question} />;
  const hint = 'This query reads it, and it has no default. Set it under Parameters, above.';
  return <Empty icon={SlidersHorizontal} title={`“${unset.label}” needs a value`} hint={hint} />;
}

function Workspace(exploring: Exploring): ReactNode {
  const { view } = exploring;
  const question = questionOf(exploring);
  const reasons = useReasons(view, question.query);
  return (
    <div className="with-sidebar">
      <FieldPicker {...exploring} reasons={reasons} />
      <div className="workspace">
        {view.unavailable ? (
          <Empty icon={Hourglass} title={`${view.label} is not ready yet`} hint={view.unavailable} />
        ) : (
          <>
            <QueryBar {...exploring} reasons={reasons} />
            <Outcome {...exploring} question={question} />
          </>
        )}
      </div>
    </div>
  );
}

const START_OVER = (
  <a className="button" href={addressOf('explore')}>
    Start a new query
  </a>
);

export function ExplorePage(): ReactNode {
  const { views, settings: calendar } = useCatalog();
  const link = useRoute().parameters.get('q');
  // The richest view is usually the main one, where the first by name may be some empty side table.
  const richest = views.toSorted((a, b) => fieldCount(b) - fieldCount(a));
  const first = richest.find(({ unavailable }) => !unavailable) ?? richest[0];
  if (!first) {
    const hint = 'Add one under “views” in the model, or ask an admin to grant one to your profile.';
    return <Empty icon={Layers} title="There are no views to explore" hint={hint} />;
  }
  const exploration = link === null ? { view: first.name, fields: [], filters: [] } : readExploration(link);
  if (!exploration) {
    return (
      <Empty icon={Unlink} title="This link is damaged" hint="Part of the address may have been cut off.">
        {START_OVER}
      </Empty>
    );
  }
  const view = views.find(({ name }) => name === exploration.view);
  if (!view) {
    const hint = `“${exploration.view}” is not in the model, or is not granted to you.`;
    return (
      <Empty icon={EyeOff} title="You cannot see this view" hint={hint}>
        {START_OVER}
      </Empty>
    );
  }
  const change: Exploring['change'] = (changes) => navigate(exploreAddress({ ...exploration, ...changes }));
  const unknown = unknownNames({ view, calendar, exploration });
  if (unknown.names.length > 0) {
    const hint = `Not in ${view.label}, or hidden from you: ${unknown.names.join(', ')}.`;
    return (
      <Empty icon={EyeOff} title="This query uses fields that you cannot see" hint={hint}>
        <button type="button" className="button" onClick={() => change(unknown.without)}>
          Continue without them
        </button>
      </Empty>
    );
  }
  return <Workspace view={view} calendar={calendar} exploration={exploration} change={change} />;
}
