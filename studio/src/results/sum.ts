import type { Cell } from '../api/answer.ts';

/** Adds numbers that are given as text. Only floats, which can have an exponent, go through doubles. */
export function sumOf(cells: readonly Cell[]): string {
  const numbers = cells.filter((cell) => cell !== null);
  if (numbers.some((number) => /e/i.test(number))) return String(numbers.reduce((sum, each) => sum + Number(each), 0));
  const parts = numbers.map((number) => number.split('.'));
  const scale = parts.reduce((most, [, fraction = '']) => Math.max(most, fraction.length), 0);
  const sum = parts.reduce((total, [whole, fraction = '']) => total + BigInt(whole + fraction.padEnd(scale, '0')), 0n);
  const digits = String(sum < 0n ? -sum : sum).padStart(scale + 1, '0');
  const point = digits.length - scale;
  return `${sum < 0n ? '-' : ''}${digits.slice(0, point)}${scale > 0 ? '.' : ''}${digits.slice(point)}`;
}
