// Works out what a column of text in a file holds, from every value in it.
import { widerType } from '../../tables/columns.ts';
import { breaksType, declaredType, type FileRequest, fileError, misfit, type Sighting, shown } from './file-format.ts';
import { CURRENCY, LEADING_ZERO, SHORT_YEAR, SPELLINGS, type Spelling } from './spellings.ts';

/** After this many values that it cannot read, a spelling is no longer tried. */
const PATIENCE = 20;
/** How databases write null. In a column of text they are text. */
const NULL_WORDS = new Set(['NULL', 'null', '\\N']);
const MAYBE_NULL = /^(#?n\/?a|nan|none|[-–—?])$/i;

interface Candidate {
  readonly spelling: Spelling;
  type?: string;
  fits: number;
  /** Values that it cannot read, but for those that may stand for null. */
  misfits: number;
  firstMisfit?: Sighting;
}

export interface Survey {
  readonly name: string;
  readonly declared: string | undefined;
  readonly candidates: readonly Candidate[];
  values: number;
  nullWords: number;
  leadingZeros: boolean;
  commas?: boolean;
  currency?: string;
  /** The first value that two spellings read differently. */
  ambiguous?: Sighting;
  shortYear?: Sighting;
}

export interface Reading {
  readonly type: string;
  readonly blank?: boolean;
  readonly spelling?: Spelling;
  readonly warning?: string;
}

export function newSurvey(file: FileRequest, name: string, choices = SPELLINGS): Survey {
  const { decimal, date_order } = file.entry;
  const declared = declaredType(file, name);
  const allowed = ({ family, convention }: Spelling): boolean =>
    ((family === 'number' ? decimal : family === 'time' ? date_order : undefined) ?? convention) === convention;
  const spellings = (declared ?? file.storedType(name)) === 'text' ? [] : choices.filter(allowed);
  const candidates = spellings.map((spelling) => ({ spelling, fits: 0, misfits: 0 }));
  return { name, declared, candidates, values: 0, nullWords: 0, leadingZeros: false };
}

/** A declared type says that leading zeros are only padding. */
const unpadded = ({ declared }: Survey, value: string): string =>
  declared && LEADING_ZERO.test(value) ? value.replace(/^0+(?=\d)/, '') : value;

export function observe(survey: Survey, written: string, line: number): void {
  survey.values++;
  const value = unpadded(survey, written.trim());
  if (NULL_WORDS.has(value)) return void survey.nullWords++;
  survey.leadingZeros ||= LEADING_ZERO.test(value);
  survey.commas ||= value.includes(',');
  let agreed: string | undefined;
  for (const candidate of survey.candidates) {
    if (candidate.misfits > PATIENCE) continue;
    const typed = candidate.spelling.read(value);
    if (!typed || (candidate.spelling.family === 'number' && !isSameCurrency(survey, value))) {
      candidate.firstMisfit ??= { line, value };
      if (!MAYBE_NULL.test(value)) candidate.misfits++;
      continue;
    }
    candidate.fits++;
    candidate.type = widerType(candidate.type ?? typed.type, typed.type);
    if (typed.text !== (agreed ?? typed.text)) survey.ambiguous ??= { line, value };
    if (candidate.spelling.family === 'time' && SHORT_YEAR.test(value)) survey.shortYear ??= { line, value };
    agreed = typed.text;
  }
}

function isSameCurrency(survey: Survey, value: string): boolean {
  const symbol = CURRENCY.exec(value)?.[1];
  survey.currency ??= symbol;
  return symbol === undefined || symbol === survey.currency;
}

const fitting = ({ candidates }: Survey): Candidate[] => candidates.filter((each) => each.fits && !each.firstMisfit);

/** The conventions that some column can be read in, and in no other. */
export function provenConventions(surveys: readonly Survey[]): Set<string | undefined> {
  return new Set(surveys.map(fitting).flatMap(([only, other]) => (only && !other ? [only.spelling.convention] : [])));
}

export interface Evidence {
  readonly proven: ReadonlySet<string | undefined>;
  readonly delimiter?: string;
}

export function settle(file: FileRequest, survey: Survey, evidence: Evidence): Reading {
  const { name, declared } = survey;
  const expected = declared ?? file.storedType(name);
  if (expected === 'text') return { type: 'text' };
  if (survey.values === (expected ? survey.nullWords : 0)) return { type: declared ?? 'text', blank: !declared };
  const candidates = fitting(survey).filter(({ type = '' }) => !expected || !breaksType(expected, type));
  if (!candidates.length) return asText(file, survey, expected);
  const { type = 'text', spelling } = choose(file, survey, candidates, evidence);
  // With no sign of decimal commas, 192.168.100.200 is not a number.
  const dotted = candidates.length === 1 && spelling.convention === ',' && !survey.commas && evidence.delimiter !== ';';
  if (dotted && !expected && !file.entry.decimal) return { type: 'text' };
  if (declared && widerType(declared, type) !== declared) {
    throw fileError(file, undefined, `the column ${name} is declared as ${declared}, but its values need ${type}.`);
  }
  if (survey.shortYear && !file.entry.date_order) {
    const { line, value } = survey.shortYear;
    throw fileError(
      file,
      line,
      `${shown(value)} in ${name} has a two-digit year. Set "date_order" to dmy or mdy to read it as 1970 to 2069.`,
    );
  }
  return { type: declared ?? type, spelling };
}

function choose(
  file: FileRequest,
  { name, ambiguous }: Survey,
  [first, second]: readonly Candidate[],
  { proven, delimiter }: Evidence,
): Candidate {
  if (!first || !second || !ambiguous) return first as Candidate;
  const [forFirst, forSecond] = [first, second].map((each) => proven.has(each.spelling.convention));
  const isNumber = first.spelling.family === 'number';
  // Only semicolons hint at a place where a point groups thousands.
  const plain = isNumber && delimiter !== ';' && !ambiguous.value.includes(',');
  if (!forSecond && (forFirst || plain)) return first;
  if (forSecond && !forFirst && !plain) return second;
  const option = isNumber ? '"decimal" to "." or ","' : '"date_order" to dmy or mdy';
  throw fileError(file, ambiguous.line, `${shown(ambiguous.value)} in ${name} can be read in two ways. Set ${option}.`);
}

function asText(file: FileRequest, survey: Survey, expected: string | undefined): Reading {
  const { name, candidates, leadingZeros } = survey;
  if (leadingZeros && (!expected || expected === 'bigint')) return { type: 'text' };
  const possible = candidates.filter(({ type }) => !expected || !type || !breaksType(expected, type));
  const [nearest] = possible.toSorted((a, b) => b.fits - a.fits);
  if (!nearest?.firstMisfit) return { type: 'text' };
  const { type = 'text', fits, misfits, firstMisfit } = nearest;
  if (expected || (fits && !misfits)) throw misfit(file, name, expected ?? type, firstMisfit);
  if (fits <= misfits) return { type: 'text' };
  const where = `${file.label}:${firstMisfit.line}`;
  return {
    type: 'text',
    warning: `${where}: ${name} is loaded as text, not ${type}, because of ${shown(firstMisfit.value)}.`,
  };
}

/** Turns a column's values into Postgres's text. It gives undefined for one that the survey did not allow for. */
export function converter(
  survey: Survey,
  { spelling }: Reading,
  type: string,
): (value: string) => string | null | undefined {
  if (type === 'text') return (value) => value;
  return (value) => (NULL_WORDS.has(value.trim()) ? null : spelling?.read(unpadded(survey, value.trim()))?.text);
}
