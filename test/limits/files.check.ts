import { cappedCommands, MB, sweep, times } from './sweep.ts';

const commands = cappedCommands({ sql: 'create table items (id int primary key)' });
const { run } = commands;

const withDimensions = (formulas: string[]) => `tables:
  items:
    from: public.items
    dimensions:
${formulas.map((formula, index) => `      d${index}: ${formula}`).join('\n')}
views:
  items: { base: items, fields: { last: items.d${formulas.length - 1} } }
`;
const check = (formulas: string[]) => run('check', withDimensions(formulas));

function load(name: string, content: string) {
  commands.project.write(name, content);
  return run('build', `tables: { ${name.replace('.', '_')}: { load: { file: ${name} } } }`);
}

const served = /^exit 0 /;

sweep([
  {
    what: 'bytes of a model file',
    sizes: [10 * MB, 10 * MB + 1],
    send(size) {
      const described = times(5000, (at) => `{ sql: id + ${at}, description: ${'word '.repeat(400)}}`);
      return run('check', withDimensions(described).padEnd(size, '#'));
    },
    served,
    past: /^exit 1 .*at most 10 MB/s,
  },
  {
    what: 'uses of an anchor',
    sizes: [10_000, 10_001],
    // The anchored value is the first use.
    send: (size) => check(times(size, (index) => (index ? '*same' : '&same id + 1'))),
    served,
    past: /^exit 1 .*alias/is,
  },
  {
    what: 'characters of an expression',
    sizes: [100_000, 100_001],
    send: (size) => check([`${`id in (${times(18_000, String)}`.padEnd(size - 1)})`]),
    served,
    past: /^exit 1 .*100000 characters/s,
  },
  {
    what: 'operators inside each other',
    sizes: [490, 510],
    send: (size) => check([`id${' + 1'.repeat(size)}`]),
    served,
    past: /^exit 1 .*nested too deeply/s,
  },
  {
    what: 'formulas inside each other',
    sizes: [100, 101],
    send: (size) => check(times(size, (index) => (index ? `d${index - 1} + 1` : 'id + 1'))),
    served,
    past: /^exit 1 .*100 deep/s,
  },
  {
    what: 'characters of a formula written out',
    sizes: [990_000, 1_000_001],
    send: (size) =>
      check([`length('${'x'.repeat(9990)}')`, `greatest(${times(Math.ceil(size / 10_000), () => 'd0')})`]),
    served,
    past: /^exit 1 .*1000000 characters/s,
  },
  {
    what: 'years of a calendar',
    sizes: [500, 501],
    send: (size) =>
      run(
        'query {days{total{n}}}',
        `tables: { days: { calendar: { from: 1800-01-01, to: ${1800 + size}-01-01 }, measures: { n: count(*) } } }
views: { days: { base: days, fields: { n: days.n } } }`,
      ),
    served: /^exit 0 .*182,?622/s,
    past: /^exit 1 .*500 years/s,
  },
  {
    what: 'bytes of a CSV record',
    sizes: [64 * MB - 10, 64 * MB + 10],
    send: (size) => load('long.csv', `id,note\n1,short\n2,${'x'.repeat(size - 2)}\n`),
    served,
    past: /^exit 1 .*long\.csv.*(64 MB|67108864)/s,
  },
  {
    what: 'keys of a JSON Lines file',
    sizes: [1000, 1001],
    send: (size) => load('wide.jsonl', times(10_000, (index) => `{"k${index % size}":${index}}`).join('\n')),
    served,
    past: /^exit 1 .*1000 different keys/s,
  },
]);
