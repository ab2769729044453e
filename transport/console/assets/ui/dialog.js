// Every change goes through a dialog, which shows a refusal in place and keeps what was typed.

import { wordsOf } from '../api.js';
import { h, patch } from '../dom.js';
import { refresh } from '../view.js';
import { button, options } from './parts.js';

/** @import { Attributes, Child } from '../dom.js' */
/** @typedef {Record<string, string>} Answers By the names of the fields. A box that is not ticked has none. */

const toastMilliseconds = 4000;

/** @param {string} words */
export function toast(words) {
  const element = h('div', { class: 'toast' }, words);
  document.getElementById('notices')?.append(element);
  setTimeout(() => element.remove(), toastMilliseconds);
}

/**
 * @param {object} question
 * @param {string} question.title
 * @param {Child} [question.text]
 * @param {Child[]} [question.fields]
 * @param {string} question.verb The button's label.
 * @param {boolean} [question.destructive]
 * @param {(answers: Answers, progress: (words: string) => void) => Promise<string>} act Says what it has done. After Cancel, progress stops it.
 */
export function ask({ title, text, fields = [], verb, destructive }, act) {
  const outcome = h('p', { role: 'alert' });
  const submit = h('button', { class: destructive ? 'primary danger' : 'primary' }, verb);
  const cancel = button('Cancel', () => dialog.close());
  /** @param {string} words @param {string} style */
  const say = (words, style = '') => { outcome.className = style; patch(outcome, words); };
  /** @param {string} words */
  function progress(words) {
    if (!dialog.open) throw new Error(`Stopped. ${words}`);
    say(words);
  }
  const form = h('form', {
    async onsubmit(event) {
      event.preventDefault();
      submit.disabled = true;
      try {
        toast(await act(/** @type {Answers} */ (Object.fromEntries(new FormData(form))), progress));
        dialog.close();
      } catch (error) {
        if (dialog.open) say(wordsOf(error), 'banner bad');
        else toast(wordsOf(error));
      }
      submit.disabled = false;
      refresh();
    },
  }, h('h2', { id: 'question' }, title), text && h('p', {}, text), ...fields, outcome, h('footer', {}, cancel, submit)); // With no fields, Cancel has the focus.
  /** @type {HTMLDialogElement} */
  const dialog = h('dialog', { 'aria-labelledby': 'question', onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

/** Asks before something that cannot be undone. @param {string} title @param {string} text @param {string} verb @param {Parameters<typeof ask>[1]} act */
export const confirm = (title, text, verb, act) => ask({ title, text, verb, destructive: true }, act);

/** @param {string} label @param {HTMLElement} control */
const labelled = (label, control) => h('label', {}, h('span', {}, label), control);

/** @param {string} label @param {string} name @param {Attributes} more */
export const field = (label, name, more = {}) => labelled(label, h('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...more }));

/** @param {string} label @param {string} name @param {Attributes} more */
export const area = (label, name, more = {}) => labelled(label, h('textarea', { name, rows: 2, spellcheck: 'false', ...more }));

/** @param {string} label @param {string} name @param {[string, string][]} choices @param {string} [chosen] */
export const choice = (label, name, choices, chosen) => labelled(label, h('select', { name }, options(choices, chosen)));

/** @param {string} label @param {string} name @param {boolean} checked */
export const tick = (label, name, checked = false) => h('label', { class: 'tick' }, h('input', { type: 'checkbox', name, checked }), label);

/** @param {Child[]} fields */
export const columns = (...fields) => h('div', { class: 'columns' }, ...fields);

/** @param {string} title @param {Child[]} fields */
export const folded = (title, ...fields) => h('details', {}, h('summary', {}, title), ...fields);

/** @param {{ vhosts: string[], vhost: string }} view */
export const vhostChoice = ({ vhosts, vhost }) => choice('Virtual host', 'vhost', vhosts.map(name => [name, name]), vhost);
