// The settings of queues, streams and exchanges, as fields and as words.

import { h } from '../dom.js';
import { exactly, enumWords, parseDuration, parseWhole } from '../format.js';
import { choice, columns, field } from './dialog.js';

/** @typedef {'queue' | 'stream' | 'exchange'} Kind */
/** @typedef {keyof Api.Settings} Name */
/** @typedef {{ show: (value: string) => string, parse: (typed: string) => string | boolean, hint?: string, choices?: string[] }} Type */

/** @type {Record<'duration' | 'number' | 'name' | 'flag' | 'overflow', Type>} */
const types = {
  duration: { show: exactly, parse: parseDuration, hint: '30s, 5m, 7d' },
  number: { show: String, parse: parseWhole },
  name: { show: value => value || '""', parse: typed => typed === '""' ? '' : typed },
  flag: { show: value => value ? 'yes' : 'no', parse: typed => typed === 'yes', choices: ['yes', 'no'] },
  overflow: {
    show: value => enumWords(value, 'OVERFLOW_'), parse: typed => `OVERFLOW_${typed.toUpperCase().replaceAll(' ', '_')}`,
    choices: ['drop head', 'reject publish', 'reject publish dlx'],
  },
};

/** @type {Record<Name, [label: string, type: Type, ...kinds: Kind[]]>} */
const known = {
  messageTtl: ['Message TTL', types.duration, 'queue'],
  expires: ['Expires when unused', types.duration, 'queue'],
  maxAge: ['Max age', types.duration, 'stream'],
  maxLength: ['Max length', types.number, 'queue'],
  maxLengthBytes: ['Max length in bytes', types.number, 'queue', 'stream'],
  overflow: ['Overflow', types.overflow, 'queue'],
  maxPriority: ['Max priority', types.number, 'queue'],
  deadLetterExchange: ['Dead-letter exchange', { ...types.name, hint: '"" for the default' }, 'queue'],
  deadLetterKey: ['Dead-letter key', types.name, 'queue'],
  deliveryLimit: ['Delivery limit', types.number, 'queue'],
  consumerTimeout: ['Consumer timeout', types.duration, 'queue'],
  retryDelay: ['Retry delay', types.duration, 'queue'],
  retryMaxDelay: ['Longest retry delay', types.duration, 'queue'],
  dedupeWindow: ['De-duplication window', types.duration, 'queue', 'stream'],
  dedupeMaxIds: ['Most ids remembered', types.number, 'queue', 'stream'],
  singleActiveConsumer: ['Single active consumer', types.flag, 'queue'],
  alternateExchange: ['Alternate exchange', types.name, 'exchange'],
};
const names = /** @type {Name[]} */ (Object.keys(known));

/** @param {Partial<Api.Settings> | undefined} settings @param {Name} name */
const shown = (settings, name) => settings?.[name] === undefined ? '' : known[name][1].show(/** @type {string} */ (settings[name]));

/** The name by which the API's lists of settings know one. @param {Name} name */
export const protoName = name => name.replace(/[A-Z]/g, letter => `_${letter.toLowerCase()}`);

/** Those that are set. @param {Api.Settings | undefined} settings */
export const listSettings = settings => names.map(name => ({ name, label: known[name][0], value: shown(settings, name) })).filter(({ value }) => value);

/** @param {Api.Settings | undefined} settings */
export const settingsInBrief = settings => listSettings(settings).map(({ label, value }) => h('div', {}, h('span', { class: 'muted' }, `${label} `), value));

/** @param {Kind | undefined} kind All kinds, if there is none. @param {Api.Settings} [current] */
export const settingFields = (kind, current) => columns(names.filter(name => !kind || known[name].includes(kind)).map(name => {
  const [label, { choices, hint }] = known[name], value = shown(current, name);
  return choices ? choice(label, name, ['', ...choices].map(word => [word, word]), value) : field(label, name, { value, placeholder: hint });
}));

/** The settings that were filled in, less those that still have their current values. @param {import('./dialog.js').Answers} answers @param {Api.Settings} [current] @returns {Partial<Api.Settings>} */
export const readSettings = (answers, current) => Object.fromEntries(
  names.filter(name => answers[name] && answers[name] !== shown(current, name)).map(name => [name, known[name][1].parse(answers[name])]));

/** @param {import('./dialog.js').Answers} answers @param {Api.Settings} current */
export const clearedSettings = (answers, current) => names.filter(name => answers[name] === '' && shown(current, name)).map(protoName);
