// Users, with their tags and permissions.

import { call } from '../api.js';
import { h } from '../dom.js';
import { ask, columns, confirm, field, tick, vhostChoice } from '../ui/dialog.js';
import { badge, button, card, code, heading, searchBox } from '../ui/parts.js';
import { noMatch, pager, table } from '../ui/table.js';
import { changeLimits, limitsInBrief } from './limits.js';

/** @import { Page, View } from '../view.js' */

const knownTags = {
  management: 'management: may use the console', policymaker: 'policymaker: also sets policies',
  monitoring: 'monitoring: also sees all nodes and virtual hosts', administrator: 'administrator: may do anything',
};

/** @type {Page} */
export async function usersPage(view) {
  const { text, offset, limit } = view.search;
  const users = (await call('', 'Admin/ListUsers', {})).users.filter(user => user.name.toLowerCase().includes(text.toLowerCase()));
  return [
    heading('Users', 'Tags say what they may manage. Permissions are patterns for the names that they may use.', button('New user', create, 'primary')),
    card('', searchBox(view.params, 'Search by name'),
      table(users.slice(offset, offset + limit), noMatch(view, false), [
        { title: 'User', cell: user => [h('b', {}, user.name), ...user.tags.map(tag => badge(tag, tag === 'administrator' ? 'accent' : '')), limitsInBrief(user.limits)] },
        { title: 'Permissions', cell: permissions },
        {
          title: '', style: 'actions', cell: user => [
            button('Grant', () => grant(view, user.name), 'plain'), button('Tags', () => changeTags(user), 'plain'),
            button('Limits', () => changeLimits({ user: user.name }, user.limits), 'plain'),
            button('Password', () => changePassword(user.name), 'plain'), button('Delete', () => remove(user.name), 'plain danger'),
          ],
        },
      ]),
      pager(view, users.length)),
  ];
}

/** @param {Record<string, string>} patterns */
const rights = patterns => Object.entries(patterns).map(([right, pattern]) => h('span', {}, h('span', { class: 'muted' }, `${right} `), pattern ? code(pattern) : 'nothing'));

/** @param {Api.User} user */
function permissions({ name: user, permissions, topicPermissions }) {
  /** @param {string} where @param {Record<string, string>} patterns @param {string} outcome @param {() => Promise<unknown>} revoke */
  const line = (where, patterns, outcome, revoke) => h('div', { class: 'grant' }, h('b', {}, where), rights(patterns),
    button('Revoke', () => confirm(`Revoke ${user}’s permissions on ${where}?`, outcome, 'Revoke', () => revoke().then(() => 'Revoked the permissions.')), 'plain danger'));
  const lines = [
    ...permissions.map(({ vhost, ...patterns }) => line(vhost, patterns, 'Their connections to it are ended.', () => call('', 'Admin/Revoke', { user, vhost }))),
    ...topicPermissions.map(({ vhost, exchange, ...patterns }) =>
      line(`keys of ${exchange} in ${vhost}`, patterns, 'They may then use any key there.', () => call('', 'Admin/ClearTopic', { user, vhost, exchange }))),
  ];
  return lines.length ? lines : h('span', { class: 'muted' }, 'No virtual host');
}

const passwordField = () => field('Password', 'password', { type: 'password', required: true, autocomplete: 'new-password' });

/** @param {string[]} tags */
const tagFields = tags => Object.entries(knownTags).map(([tag, label]) => tick(label, tag, tags.includes(tag)));

/** @param {import('../ui/dialog.js').Answers} answers */
const tickedTags = answers => Object.keys(knownTags).filter(tag => answers[tag]);

const create = () => ask({ title: 'New user', verb: 'Create', fields: [columns(field('Name', 'name', { required: true }), passwordField()), tagFields([])] },
  answers => call('', 'Admin/CreateUser', { name: answers.name, password: answers.password, tags: tickedTags(answers) }).then(() => `Created ${answers.name}. Now grant them a virtual host.`));

/** @param {Api.User} user */
const changeTags = ({ name, tags }) => ask({ title: `Tags of ${name}`, verb: 'Save', fields: tagFields(tags) }, answers =>
  call('', 'Admin/UpdateUser', { name, tags: { tags: [...tickedTags(answers), ...tags.filter(tag => !Object.hasOwn(knownTags, tag))] } }).then(() => 'Changed the tags.'));

/** @param {string} name */
export const changePassword = name => ask({ title: `New password for ${name}`, verb: 'Change', text: 'Their logins to the console end.', fields: [passwordField()] },
  ({ password }) => call('', 'Admin/UpdateUser', { name, password }).then(() => 'Changed the password.'));

/** @param {string} name */
const remove = name => confirm(`Delete ${name}?`, 'Their permissions and access keys go too, and their connections are ended.', 'Delete',
  () => call('', 'Admin/DeleteUser', { name }).then(() => `Deleted ${name}.`));

/** @param {View} view @param {string} user */
function grant(view, user) {
  ask({
    title: `Permissions for ${user}`, verb: 'Grant', text: 'These replace any that they have there. Each is a regular expression, and an empty one allows nothing.',
    fields: [
      vhostChoice(view), field('Configure', 'configure', { value: '.*' }), columns(field('Write', 'write', { value: '.*' }), field('Read', 'read', { value: '.*' })),
      field('Or apply Write and Read to the keys of this topic exchange', 'exchange'),
    ],
  }, async ({ vhost, configure, write, read, exchange }) => {
    if (exchange) await call('', 'Admin/GrantTopic', { user, permissions: { vhost, exchange, write, read } });
    else await call('', 'Admin/Grant', { user, permissions: { vhost, configure, write, read } });
    return 'Granted the permissions.';
  });
}
