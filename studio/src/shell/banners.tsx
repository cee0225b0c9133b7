import { CircleAlert, KeyRound } from 'lucide-react';
import type { ReactNode } from 'react';
import { refusal } from '../api/session.ts';
import { formatCount } from '../results/format.ts';
import { DialogButton } from '../ui/dialog.tsx';
import { Notice } from '../ui/states.tsx';
import { useStored } from './store.ts';
import type { ModelProblem, ModelProblems } from './use-model-watch.ts';

/** Tells a caller whose token was dropped why they now see less. */
export function RefusalBanner(): ReactNode {
  const reason = useStored(refusal);
  if (!reason) return null;
  return (
    <aside className="banner" role="alert">
      <KeyRound aria-hidden />
      <span>{reason} You are signed out, and see only the public views.</span>
      <span className="spacer" />
      <button type="button" className="button" onClick={() => refusal.set(null)}>
        Dismiss
      </button>
    </aside>
  );
}

interface ProblemBannerProps {
  title: string;
  consequence: string;
  problems: readonly ModelProblem[];
}

function ProblemBanner({ title, consequence, problems }: ProblemBannerProps): ReactNode {
  if (problems.length === 0) return null;
  return (
    <aside className="banner failing" aria-label={title}>
      <CircleAlert className="danger" aria-hidden />
      <span>
        <strong>{title}.</strong> {consequence}
      </span>
      <span className="spacer" />
      <DialogButton label={`Show ${formatCount(problems.length, 'error')}`} title={title} subtitle={consequence}>
        {() => (
          <div className="stack scrolling">
            {problems.map(({ message, hint, file, line }) => (
              <Notice key={[file, line, message].join()} tone="danger">
                {file && <code>{line ? `${file}:${line}\n` : `${file}\n`}</code>}
                {hint ? `${message}\n${hint}` : message}
              </Notice>
            ))}
          </div>
        )}
      </DialogButton>
    </aside>
  );
}

export function ModelBanners({ problems }: { problems: ModelProblems }): ReactNode {
  return (
    <>
      <ProblemBanner
        title="The latest edit of the model was refused"
        consequence="Queries and builds still use the model from before it."
        problems={problems.refused}
      />
      <ProblemBanner
        title="The database no longer fits the model"
        consequence="The views that this touches are unavailable."
        problems={problems.served}
      />
    </>
  );
}
