import { counted } from '../wording.ts';
import { type Change, KINDS } from './changes.ts';

export type Format = 'text' | 'markdown';

const STYLES = {
  text: {
    title: (title: string) => title,
    line: ({ subject, text }: Change) => `  ${subject}: ${text}`,
  },
  markdown: {
    title: (title: string) => `### ${title}\n`,
    line: ({ subject, text }: Change) => `- \`${subject.replaceAll('`', "'")}\`: ${escapeMarkdown(text)}`,
  },
};

/** Values come from the database, and must not become links, markup or mentions in a pull request. */
function escapeMarkdown(text: string): string {
  return text.replace(/[\\`*[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])/g, '\\$&').replaceAll('@', '@&#8203;');
}

export function formatChanges(changes: readonly Change[], format: Format): string {
  if (changes.length === 0) return 'No field, access or number changes.';
  const style = STYLES[format];
  const sections = Object.entries(KINDS).flatMap(([kind, { title }]) => {
    // Each change stays on one line, and data cannot steer the terminal.
    const lines = changes
      .filter((change) => change.kind === kind)
      .map((change) => style.line(change).replace(/\p{Cc}+/gu, ' '));
    return lines.length > 0 ? [style.title(title), ...lines].join('\n') : [];
  });
  const failing = changes.filter(({ kind }) => KINDS[kind].fails).length;
  const verdict =
    failing > 0 ? `${counted(failing, 'change')} to review.` : 'No client would break, and no profile would see more.';
  return [...sections, verdict].join('\n\n');
}
