// Connections, channels and consumers, of every protocol.

import { Refusal, call } from '../api.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { ask, field } from '../ui/dialog.js';
import { valueText } from '../ui/message.js';
import { aside, badge, banner, button, card, empty, facts, figure, heading, link, moment, queueLink, searchBox, switcher } from '../ui/parts.js';
import { noMatch, pager, table } from '../ui/table.js';
import { go, href, pageSize } from '../view.js';

/** @import { Page, View } from '../view.js' */

/** @type {Record<string, string>} */
const protocols = { grpc: 'gRPC', amqp: 'AMQP', rocketmq: 'RocketMQ' };

/** @param {View} view */
const requestOf = ({ params: { protocol, sort }, search }) =>
  ({ search, filter: { protocol }, order: sort, reverse: ['began', 'consumers', 'unacked'].includes(sort ?? '') });

/** @param {View} view @param {string} label */
const filters = (view, label) => [searchBox(view.params, label), switcher('protocol', view.params.protocol, [['all', 'All'], ...Object.entries(protocols)])];

/** @param {Api.Found} found */
const gaps = ({ silentNodes }) => h('div', { class: 'stack' }, silentNodes.length > 0 && banner(`The clients of ${silentNodes.join(', ')} are missing, for want of an answer in time.`, 'warn'));

/** @param {Api.ClientOrigin} origin */
function client({ connection, clientName }) {
  const [peer] = connection.split(' -> ');
  return [link(href('connection', { name: connection }), clientName || peer), clientName && aside(peer)];
}

/** @type {Page} */
export async function connectionsPage(view) {
  const { connections, found } = await call(view.vhost, 'Clients/SearchConnections', requestOf(view));
  return [
    heading('Connections', `${count(found.matched)} open, on all nodes.`), gaps(found),
    card('', filters(view, 'Search by name, address or user'),
      table(connections, noMatch(view, empty('No client is connected', 'Those of gRPC, AMQP and RocketMQ all show here.')), [
        { title: 'Client', sort: 'client', cell: c => client(c.origin) },
        { title: 'Protocol', sort: 'protocol', cell: c => [badge(protocols[c.origin.protocol]), c.tls && badge('TLS', 'good'), c.held && badge('held', 'bad')] },
        { title: 'User', sort: 'user', cell: c => [c.origin.user, view.mixed && c.origin.vhost !== '/' && aside(`in ${c.origin.vhost}`)], style: 'minor' },
        { title: 'Node', sort: 'node', cell: c => c.origin.node, style: 'minor' },
        { title: 'Consumers', sort: 'consumers', cell: c => figure(c.consumers), style: 'number minor' },
        { title: 'Opened', sort: 'began', cell: c => moment(c.began), style: 'number minor' },
        { title: '', cell: c => button('Close', () => close(c.origin), 'plain danger'), style: 'actions' },
      ], view.params.sort),
      pager(view, found.matched)),
  ];
}

/** @type {Page} */
export async function connectionPage(view) {
  const request = { search: { allVhosts: true, limit: pageSize }, filter: { connection: view.params.name } };
  const [{ connections: [c] }, { channels }, { consumers }] = await Promise.all([
    call('', 'Clients/SearchConnections', request), call('', 'Clients/SearchChannels', request), call('', 'Clients/SearchConsumers', request),
  ]);
  if (!c) throw new Refusal('That connection has closed.', 404);
  const properties = Object.entries(c.properties);
  return [
    heading(c.origin.clientName || c.peer, `${protocols[c.origin.protocol]} connection to ${c.origin.node}`, button('Close', () => close(c.origin), 'danger')),
    h('div', { class: 'pair' },
      card('Connection', false, facts([
        ['User', c.origin.user], ['Virtual host', c.origin.vhost], ['From', c.peer], ['To', c.local], ['TLS', c.tls ? 'yes' : 'no'],
        ['Opened', moment(c.began)], ['Channels', c.channels], ['Consumers', c.consumers], ['Publishing', c.held && badge('held', 'bad')],
      ])),
      card('What the client says of itself', false, properties.length ? facts(properties.map(([name, value]) => [name, valueText(value)])) : empty('Nothing'))),
    card('Consumers', false, consumerTable(consumers, empty('It has no consumers'), true)),
    channels.length > 0 && card('Channels', false, table(channels, false, [
      { title: 'Number', cell: channel => [h('b', {}, channel.number), channel.confirms && badge('confirms'), channel.transactional && badge('transactional')] },
      { title: 'Prefetch', cell: channel => channel.prefetch ? count(channel.prefetch) : 'no limit', style: 'number minor' },
      { title: 'Unacked', cell: channel => figure(channel.unacked), style: 'number' },
      { title: 'Unconfirmed', cell: channel => figure(channel.unconfirmed), style: 'number' },
    ])),
  ];
}

/** @type {Page} */
export async function consumersPage(view) {
  const sort = view.params.sort ?? 'unacked';
  const { consumers, found } = await call(view.vhost, 'Clients/SearchConsumers', requestOf({ ...view, params: { ...view.params, sort } }));
  return [
    heading('Consumers', 'Of queues and streams, with those that hold the most first.'), gaps(found),
    card('', filters(view, 'Search by queue, client or tag'),
      consumerTable(consumers, noMatch(view, empty('Nobody is consuming', 'Consumers of queues, and readers of streams, show here.')), true), pager(view, found.matched)),
  ];
}

/** @param {Api.ConsumerInfo[]} consumers @param {import('../dom.js').Child} ifEmpty @param {boolean} withQueue */
export const consumerTable = (consumers, ifEmpty, withQueue) => table(consumers, ifEmpty, [
  withQueue && { title: 'Queue or stream', cell: c => [queueLink(c.origin.vhost, c.queue), c.group && aside(`group ${c.group}`)] },
  { title: 'Client', cell: c => client(c.origin) },
  { title: 'Protocol', cell: c => badge(protocols[c.origin.protocol]), style: 'minor' },
  { title: 'State', cell: c => !c.active ? badge('standing by') : c.prefetch && c.unacked >= c.prefetch ? badge('prefetch full', 'warn') : badge('active', 'good'), style: 'minor' },
  { title: 'Unacked', cell: c => figure(c.unacked), style: 'number' },
  { title: 'Prefetch', cell: c => c.prefetch ? count(c.prefetch) : '–', style: 'number minor' },
]);

/** @param {Api.ClientOrigin} origin */
function close({ connection, clientName }) {
  ask({
    title: `Close ${clientName || connection}?`, verb: 'Close', destructive: true, text: 'Its unacknowledged messages return to their queues. Most clients connect again.',
    fields: [field('Reason, for the client', 'reason', { value: 'closed from the console' })],
  }, async ({ reason }) => {
    await call('', 'Clients/CloseConnections', { connection, reason });
    if (location.hash.startsWith('#/connection?')) go('connections');
    return 'Closed the connection.';
  });
}
