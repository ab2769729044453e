// Puts figures into words, and reads those that people type. The API gives 64-bit numbers as strings.

/** @typedef {string | number} Figure */

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
/** @type {Record<string, number>} */
const unitSeconds = { d: 86400, h: 3600, m: 60, s: 1, ms: 0.001 };

/** @param {Figure} n */
export const count = n => (Number(n) < 10 ? tenths : whole).format(Number(n));

/** @param {number} n */
export const short = n => compact.format(n);

/** @param {Figure} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${Number(n) === 1 ? '' : 's'}`;

/** @param {Figure[]} figures */
export const sum = (...figures) => figures.map(Number).reduce((a, b) => a + b, 0);

/** @param {Figure} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Number(n), 1)) / 10), 4);
  return `${count(Number(n) / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** A span in its two largest units. @param {number} seconds */
export function span(seconds) {
  const [unit, size] = Object.entries(unitSeconds).find(([, size]) => seconds >= size && size >= 1) ?? ['s', 1];
  const [smaller, smallerSize] = Object.entries(unitSeconds).find(([, other]) => other < size) ?? ['', 1];
  const rest = size > 1 ? Math.floor(seconds % size / smallerSize) : 0;
  return `${Math.floor(seconds / size)}${unit}${rest ? ` ${rest}${smaller}` : ''}`;
}

/** The age of a message, if there is one. @param {string} duration */
export const age = duration => parseFloat(duration) ? span(parseFloat(duration)) : '–';

/** A duration of the API, exactly, in the largest unit that divides it. @param {string} duration */
export function exactly(duration) {
  const milliseconds = Math.round(parseFloat(duration) * 1000);
  const [unit, size] = Object.entries(unitSeconds).find(([, size]) => milliseconds && milliseconds % (size * 1000) === 0) ?? ['s', 1];
  return `${milliseconds / (size * 1000)}${unit}`;
}

/** Turns "1h 30m" into a duration of the API. @param {string} typed */
export function parseDuration(typed) {
  const part = /\s*(\d+(?:\.\d+)?)\s*(ms|[dhms])\s*/giy;
  if (typed.trim() !== '0' && typed.replace(part, '')) throw new Error(`“${typed}” is not a duration. Write one such as 500ms, 30s, 1h 30m or 7d.`);
  return `${sum(...[...typed.matchAll(part)].map(([, n, unit]) => Number(n) * unitSeconds[unit.toLowerCase()])).toFixed(3)}s`;
}

/** Keeps a whole number as a string, so that a large one stays exact. @param {string} typed */
export function parseWhole(typed) {
  if (!/^-?(\d+|\d{1,3}(,\d{3})+)$/.test(typed.trim())) throw new Error(`“${typed}” is not a whole number. Write one such as 10000.`);
  return typed.trim().replaceAll(',', '').replace(/^(-?)0+(?=\d)/, '$1');
}

/** Turns EXCHANGE_TYPE_CONSISTENT_HASH into "consistent hash". @param {string} value @param {string} prefix */
export const enumWords = (value, prefix = '') => value.slice(prefix.length).toLowerCase().replaceAll('_', ' ');

/** @param {string} name */
export const exchangeName = name => name || '(default)';
