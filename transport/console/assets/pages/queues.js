// The list of queues and streams. The node searches, sorts and pages it.

import { call } from '../api.js';
import { age, count, enumWords, parseWhole } from '../format.js';
import { ask, field, folded, vhostChoice } from '../ui/dialog.js';
import { aside, badge, button, card, code, empty, figure, heading, queueLink, searchBox, switcher } from '../ui/parts.js';
import { readSettings, settingFields } from '../ui/settings.js';
import { noMatch, pager, table } from '../ui/table.js';
import { go } from '../view.js';

/** @import { Page, View } from '../view.js' */

/** @type {Record<string, Api.QueueOrder>} */
const orders = {
  stuck: 'QUEUE_ORDER_STUCK', name: 'QUEUE_ORDER_UNSPECIFIED', ready: 'QUEUE_ORDER_READY', unacked: 'QUEUE_ORDER_UNACKED',
  consumers: 'QUEUE_ORDER_CONSUMERS', age: 'QUEUE_ORDER_AGE', rate: 'QUEUE_ORDER_RATE',
};
/** @type {Record<string, Api.QueueKind>} */
const kinds = { queues: 'QUEUE_KIND_QUEUE', streams: 'QUEUE_KIND_STREAM' };

/** @type {Page} */
export async function queuesPage(view) {
  const { show = '', sort = 'stuck' } = view.params;
  const { queues, found } = await call(view.vhost, 'Monitor/SearchQueues', { search: view.search, order: orders[sort], only: kinds[show], onlyStuck: show === 'stuck' });
  const nothing = show === 'stuck'
    ? empty('Nothing is stuck', 'A queue that stops draining shows here, with the reason.')
    : empty(`There are no ${show || 'queues or streams'} yet`, 'Add one above, or run ', code(show === 'streams' ? 'ferry stream declare events' : 'ferry queue declare orders'));
  return [
    heading('Queues & streams', found.matched === found.total ? `${count(found.total)} in all.` : `${count(found.matched)} of ${count(found.total)}.`,
      button('New stream', () => declare(view, 'stream')), button('New queue', () => declare(view, 'queue'), 'primary')),
    card('', [searchBox(view.params, 'Search by name'), switcher('show', view.params.show, [['all', 'All'], ['stuck', 'Stuck'], ['queues', 'Queues'], ['streams', 'Streams']])],
      queueTable(view, queues, noMatch(view, nothing), sort), pager(view, found.matched)),
  ];
}

/** @param {Api.QueueStatus} status */
function health({ stuck, queue }) {
  if (stuck) return [badge(enumWords(stuck.reason), stuck.reason === 'full' ? 'bad' : 'warn'), stuck.words !== enumWords(stuck.reason) && aside(stuck.words)];
  return queue.paused ? badge('paused') : badge('ok', 'good');
}

/** @param {View} view @param {Api.QueueStatus[]} queues @param {import('../dom.js').Child} ifEmpty @param {string} [sortedBy] Without it, the rows keep their order. */
export function queueTable(view, queues, ifEmpty, sortedBy) {
  const by = (/** @type {string} */ order) => sortedBy && order;
  return table(queues, ifEmpty, [
    { title: 'Name', sort: by('name'), cell: q => [queueLink(q.vhost, q.queue.name), q.stream && badge('stream'), view.mixed && q.vhost !== '/' && aside(`in ${q.vhost}`)] },
    { title: 'Health', sort: by('stuck'), cell: health },
    { title: 'Ready', sort: by('ready'), cell: q => figure(q.queue.ready), style: 'number' },
    { title: 'Unacked', sort: by('unacked'), cell: q => figure(q.queue.unacked), style: 'number minor' },
    { title: 'Oldest', sort: by('age'), cell: q => age(q.oldest), style: 'number minor' },
    { title: 'Consumers', sort: by('consumers'), cell: q => figure(q.queue.consumers), style: 'number minor' },
    { title: 'In/s', sort: by('rate'), cell: q => figure(q.rates.published), style: 'number minor' },
    { title: 'Out/s', cell: q => figure(q.rates.acknowledged), style: 'number minor' },
  ], sortedBy);
}

/** @param {View} view @param {'queue' | 'stream'} kind */
function declare(view, kind) {
  ask({
    title: `New ${kind}`, verb: 'Create',
    fields: [field('Name', 'name', { required: true }), vhostChoice(view), kind === 'stream' && field('Partitions', 'partitions', { value: 1 }), folded('Settings', settingFields(kind))],
  }, async answers => {
    const { name, vhost, partitions } = answers, settings = readSettings(answers);
    if (kind === 'stream') await call(vhost, 'Streams/DeclareStream', { name, settings, partitions: Number(parseWhole(partitions)) });
    else await call(vhost, 'Broker/DeclareQueue', { name, settings });
    go('queue', { in: vhost, name });
    return `Created ${name}.`;
  });
}
