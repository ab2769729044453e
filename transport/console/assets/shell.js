// The frame around every page: the way to the others, the virtual host, and the user.

import { logOut } from './api.js';
import { h, svg, valueOf } from './dom.js';
import { connectionPage, connectionsPage, consumersPage } from './pages/clients.js';
import { exchangesPage } from './pages/exchanges.js';
import { groupsPage } from './pages/groups.js';
import { overviewPage } from './pages/overview.js';
import { policiesPage } from './pages/policies.js';
import { queuePage } from './pages/queue.js';
import { queuesPage } from './pages/queues.js';
import { routingPage } from './pages/routing.js';
import { changePassword, usersPage } from './pages/users.js';
import { vhostsPage } from './pages/vhosts.js';
import { parkedPage, scheduledPage, transactionsPage } from './pages/waiting.js';
import { brand, button, options } from './ui/parts.js';
import { go, href, refresh } from './view.js';

/** @import { Page, View } from './view.js' */
/** @typedef {{ path: string, label: string, icon: string, page: Page, inOneVHost?: boolean, forAdministrators?: boolean }} Entry */

/** @type {Record<string, Entry[]>} */
const menu = {
  '': [{ path: '', label: 'Overview', page: overviewPage, icon: 'M1.5 8.5h3l2-5.5 3 10 2-4.5h3' }],
  Topology: [
    { path: 'queues', label: 'Queues & streams', page: queuesPage, icon: 'M2 3.5h12M2 8h12M2 12.5h7' },
    { path: 'groups', label: 'Groups', page: groupsPage, icon: 'M2 2.5h5v4H2zM9 2.5h5v4H9zM5.5 9.5h5v4h-5z' },
    { path: 'exchanges', label: 'Exchanges', page: exchangesPage, icon: 'M2 5h11l-3-3M14 11H3l3 3' },
    { path: 'routing', label: 'Routing', page: routingPage, inOneVHost: true, icon: 'M1.5 8h13M5 8c3 0 2-5 5-5h4.5M5 8c3 0 2 5 5 5h4.5' },
  ],
  Messages: [
    { path: 'scheduled', label: 'Scheduled', page: scheduledPage, inOneVHost: true, icon: 'M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3.3l2 1.2' },
    { path: 'transactions', label: 'Transactions', page: transactionsPage, inOneVHost: true, icon: 'M4 2h8L4 14h8z' },
    { path: 'parked', label: 'Parked', page: parkedPage, inOneVHost: true, forAdministrators: true, icon: 'M2 3h12v3H2zM3 6v7.5h10V6M6.5 9h3' },
  ],
  Clients: [
    { path: 'connections', label: 'Connections', page: connectionsPage, icon: 'M5.5 1.5V5M10.5 1.5V5M3.5 5h9v2a4.5 4.5 0 01-9 0zM8 11.5v3' },
    { path: 'consumers', label: 'Consumers', page: consumersPage, icon: 'M8 2v8M5 7l3 3 3-3M2.5 10v3.5h11V10' },
  ],
  Administration: [
    { path: 'users', label: 'Users', page: usersPage, forAdministrators: true, icon: 'M8 2a3 3 0 100 6 3 3 0 000-6zM2.5 14c1-4.5 10-4.5 11 0' },
    { path: 'policies', label: 'Policies', page: policiesPage, inOneVHost: true, icon: 'M2 5h12M2 11h12M6 2.5v5M10.5 8.5v5' },
    { path: 'vhosts', label: 'Virtual hosts', page: vhostsPage, icon: 'M8 2l6 3.5L8 9 2 5.5zM2 10l6 3.5 6-3.5' },
  ],
};

/** The pages of single objects, by path, with the list that each belongs to. @type {Map<string, [Page, string]>} */
const details = new Map([['queue', [queuePage, 'queues']], ['connection', [connectionPage, 'connections']]]);

/** @param {View} view */
function entryOf(view) {
  const path = details.get(view.page)?.[1] ?? view.page;
  return Object.values(menu).flat().find(entry => entry.path === path) ?? menu[''][0];
}

/** @param {View} view */
export const pageOf = view => details.get(view.page)?.[0] ?? entryOf(view).page;

/** @param {View} view @param {import('./dom.js').Child[]} content */
export function shell(view, content) {
  const current = entryOf(view), { user } = view;
  const item = (/** @type {Entry} */ entry) => (!entry.forAdministrators || view.is('administrator')) &&
    h('a', { href: href(entry.path), 'aria-current': entry === current && 'page' },
      svg('svg', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, svg('path', { d: entry.icon })), entry.label);
  /** @type {[string, string][]} */
  const vhosts = view.vhosts.map(name => [name, name === '/' ? '/ (default host)' : name]);
  return h('div', { class: 'shell' },
    h('aside', {},
      h('a', { href: href('') }, brand()),
      h('select', { 'aria-label': 'Virtual host', onchange: event => go(current.path, { vhost: valueOf(event) || undefined }) },
        current.inOneVHost ? options(vhosts, view.vhost) : options([['', 'All virtual hosts'], ...vhosts], view.params.vhost ?? '')),
      h('nav', { 'aria-label': 'Pages' }, Object.entries(menu).map(([title, entries]) => [title && h('h2', {}, title), ...entries.map(item)])),
      h('footer', {},
        user && h('button', { class: 'plain user', title: 'Change your password', onclick: () => changePassword(user.name) }, user.name),
        button('Log out', () => logOut().finally(refresh), 'plain'))),
    h('main', { tabindex: -1, 'data-key': `${view.page} ${view.params.name}` }, ...content));
}
