import type { RunContext } from './context.ts';
import { problemsOf } from './runs.ts';
import type { Step } from './step.ts';

const TIMEOUT_MS = 10_000;
const MOST_LINES = 20;
const LINE_LENGTH = 500;

/** Slack reads these three as markup, in which a value could mention a channel. */
const escaped = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Posts what failed to the URL that `settings.notify_env` names. The URL is a secret, so it is never logged. */
export async function notifyFailure(
  { model, env, log }: Pick<RunContext, 'model' | 'env' | 'log'>,
  trigger: string,
  steps: readonly Step[],
): Promise<void> {
  const variable = model.settings.notify_env;
  if (!variable) return;
  const skipped = steps.filter((step) => step.status === 'SKIPPED').map((step) => step.table);
  const failures = steps
    .filter((step) => step.status === 'FAILED')
    .flatMap((step) =>
      problemsOf(step).flatMap(({ level, text }) => (level !== 'ERROR' ? [] : `• ${step.table}: ${text}`)),
    );
  const lines = [
    `A Baseview run failed (${trigger}).`,
    ...failures.slice(0, MOST_LINES),
    ...(failures.length > MOST_LINES ? [`And ${failures.length - MOST_LINES} more.`] : []),
    ...(skipped.length ? [`Skipped: ${skipped.join(', ')}`] : []),
  ];
  const body = JSON.stringify({ text: lines.map((line) => escaped(line.slice(0, LINE_LENGTH))).join('\n') });
  const request = { method: 'POST', body, headers: { 'content-type': 'application/json' } };
  const reply = await fetch(env[variable] ?? '', { ...request, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    () => undefined,
  );
  await reply?.body?.cancel();
  if (!reply?.ok) log.warn({ status: reply?.status }, `Could not send the failure message to the URL in ${variable}`);
}
