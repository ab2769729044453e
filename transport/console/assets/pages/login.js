import { logIn, wordsOf } from '../api.js';
import { h, patch } from '../dom.js';
import { field } from '../ui/dialog.js';
import { brand } from '../ui/parts.js';
import { refresh } from '../view.js';

/** @param {string} why What ended the last login, if anything did. */
export function loginPage(why) {
  const problem = h('p', { role: 'alert', class: 'banner bad' }, why);
  const form = h('form', {
    class: 'card',
    onsubmit(event) {
      event.preventDefault();
      const answers = new FormData(form);
      logIn(String(answers.get('user')), String(answers.get('password'))).then(refresh, error => patch(problem, wordsOf(error)));
    },
  },
  h('h1', {}, 'Log in'),
  field('User', 'user', { required: true, 'data-focus': true, autocomplete: 'username' }),
  field('Password', 'password', { required: true, type: 'password', autocomplete: 'current-password' }),
  problem,
  h('button', { class: 'primary' }, 'Log in'));
  return h('main', { class: 'login', 'data-key': 'login' }, brand(), form, h('p', { class: 'aside' }, 'On a new node’s own machine, guest logs in with the password guest.'));
}
