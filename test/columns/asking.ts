import { readFileSync } from 'node:fs';
import { serve } from '../support/index.ts';

/** Serves the project twice: `server` with column copies, and `plain` without. */
export async function servePair(project) {
  const server = await serve(project, { sqlPort: 0 });

  /** The rows as they are written, so that no digit is lost, and how they were found. */
  async function ask(view, fields, rest = '', options = {}, from = server) {
    const meta = options.as ? 'engine' : 'engine columnsPassedOver sql';
    const { raw, data } = await from.graphql(
      `${view}${rest && `(${rest})`} { rows { ${fields} } meta { ${meta} } }`,
      options,
    );
    if (!data?.[view]) throw new Error(raw);
    return { text: raw.slice(0, raw.indexOf('"meta"')), rows: data[view].rows, ...data[view].meta };
  }

  /** The first query may find that the copy is outdated, and the second that it lacks a column. */
  async function settled(view, fields, rest = '', options = {}, from = server) {
    for (let tries = 0; ; tries++) {
      const answer = await ask(view, fields, rest, options, from);
      if (answer.engine === 'COLUMNS' || tries === 3) return answer;
      await from.runtime.copies.settle();
    }
  }

  async function fromCopy(...asked) {
    const answer = await settled(...asked);
    expect([answer.engine, answer.columnsPassedOver ?? null]).toEqual(['COLUMNS', null]);
    return answer;
  }

  /** The same model with some other settings, served beside the first. */
  async function serveWith(name, settings) {
    const model = readFileSync(`${project.modelDir}/model.yml`, 'utf8');
    project.write(`${name}/model.yml`, model.replace('settings: {', `settings: { ${settings},`));
    return serve(project, { model: name, sqlPort: 0 });
  }
  const plain = await serveWith('plain', 'column_megabytes: 0');
  const copyOf = (base, from = server) => from.runtime.copies.statuses().find((each) => each.base === base);
  return { server, plain, ask, fromCopy, serveWith, copyOf };
}
