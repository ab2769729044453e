// One queue or stream.

import { call, ifAllowed } from '../api.js';
import { h } from '../dom.js';
import { age, bytes, count, counted } from '../format.js';
import { charts, watch } from '../ui/chart.js';
import { ask, confirm } from '../ui/dialog.js';
import { publish } from '../ui/message.js';
import { badge, banner, button, card, empty, facts, heading, switcher, tile, tiles } from '../ui/parts.js';
import { clearedSettings, listSettings, protoName, readSettings, settingFields } from '../ui/settings.js';
import { pager } from '../ui/table.js';
import { go } from '../view.js';
import { bind, bindingTable } from './bindings.js';
import { browseQueue, browseStream } from './browse.js';
import { consumerTable } from './clients.js';
import { groupTable } from './groups.js';

/** @import { Page, View } from '../view.js' */
/** @typedef {(view: View, status: Api.QueueStatus) => Promise<import('../dom.js').Child>} Tab */

/** @type {Record<string, string>} */
const remedies = {
  full: 'Drain it, or raise the limit under Settings.',
  paused: 'Resume it when its consumers are ready.',
  dead_letters_blocked: 'Drain the queue that they go to.',
  no_consumers: 'Start a consumer.',
  prefetch_full: 'Look for a consumer that hangs, or that requeues one message for ever.',
  growing: 'Add consumers.',
  retrying: 'See why its handlers fail.',
  order_key: 'See who holds the earlier message, or use more keys.',
  parked: 'Look at them under Parked, and redrive them.',
  idle_group: 'Start a member, or delete the group.',
};

/** @type {Page} */
export async function queuePage(view) {
  const { status } = await call(view.vhost, 'Monitor/GetQueueStatus', { name: view.params.name });
  const { queue, stream, stuck, vhost } = status;
  /** @type {[string, string, Tab][]} */
  const tabs = [
    ['activity', 'Activity', activity],
    ['messages', 'Messages', stream ? browseStream : browseQueue],
    stream ? ['groups', `Groups · ${count(status.groups)}`, groups] : ['parked', `Parked · ${count(queue.parked)}`, browseQueue],
    ['bindings', 'Bindings', bindings],
    ['settings', 'Settings', settings],
  ];
  const [, , tab] = tabs.find(([name]) => name === view.params.tab) ?? tabs[0];
  const samples = watch(`${vhost} ${queue.name}`, { ...queue, rates: status.rates });
  const traits = [stream && counted(status.partitions, 'partition'), queue.paused && 'paused', queue.exclusive && 'exclusive', queue.autoDelete && 'auto-delete'];
  return [
    heading(queue.name, [`${stream ? 'Stream' : 'Queue'} in virtual host ${vhost}`, ...traits].filter(Boolean).join(' · '),
      !stream && button(queue.paused ? 'Resume' : 'Pause', () => pause(status)),
      !stream && button('Purge', () => purge(status), 'danger'),
      button('Delete', () => remove(status), 'danger'),
      button('Publish', () => publish(vhost, { queue: queue.name }), 'primary')),
    h('div', { class: 'stack' }, stuck && banner([h('b', {}, `Stuck: ${stuck.words}. `), remedies[stuck.reason]], 'warn')),
    tiles(
      tile(stream ? 'Kept' : 'Ready', count(queue.ready), bytes(queue.bytes)),
      !stream && tile('Unacked', count(queue.unacked), `and ${count(queue.retrying)} retrying`),
      tile('Oldest message', age(status.oldest), stream ? 'that is kept' : 'waiting or unacked'),
      tile(stream ? 'Members' : 'Consumers', count(queue.consumers), `${count(status.rates.acknowledged)} acked a second`),
      tile('Published', count(status.totals.published), `${count(status.rates.published)} a second`)),
    h('div', { class: 'tabs' }, switcher('tab', view.params.tab, tabs.map(([name, label]) => [name, label]))),
    tab === activity && charts(samples, stream),
    await ifAllowed(tab(view, status)) ?? card('', false, empty('Not allowed', `This takes the read permission on ${queue.name}.`)),
  ];
}

/** @type {Tab} */
async function activity(view, { vhost, queue }) {
  const { offset, limit } = view.search;
  const { consumers, found } = await call(vhost, 'Clients/SearchConsumers', { search: { offset, limit }, filter: { queue: queue.name } });
  return card('Consumers', false,
    consumerTable(consumers, empty('It has no consumers', 'Messages wait until one comes.'), false), pager(view, found.matched));
}

/** @type {Tab} */
async function groups(_, { vhost, queue }) {
  const found = await call(vhost, 'Streams/ListGroups', { stream: queue.name });
  return card('Groups', false, groupTable(found.groups.map(group => ({ vhost, group })), empty('It has no groups', 'A group begins when its first member joins.')));
}

/** @type {Tab} */
async function bindings(view, { vhost, queue }) {
  const found = await call(vhost, 'Monitor/SearchBindings', { search: { ...view.search, allVhosts: false }, queue: queue.name });
  return card('Bindings', button('New binding', () => bind(vhost, { queue: queue.name })),
    bindingTable(found.bindings, empty('Nothing is bound to it', 'It gets only the messages that name it, through the default exchange.')), pager(view, found.found.matched));
}

/** @type {Tab} */
async function settings(_, status) {
  const { effective, declared, changed, capped, policy, operatorPolicy } = status.queue.configuration;
  /** @param {keyof Api.Settings} name */
  function source(name) {
    if (capped.includes(protoName(name))) return `operator policy ${operatorPolicy}`;
    if (changed.includes(protoName(name))) return 'changed live';
    return declared?.[name] === effective[name] ? 'declared' : policy ? `policy ${policy}` : 'default';
  }
  const set = listSettings(effective);
  return card('Settings', button('Change settings', () => changeSettings(status)),
    set.length ? facts(set.map(({ name, label, value }) => [label, [h('b', {}, value), badge(source(name))]])) : empty('It has no settings', 'It keeps messages without limit.'));
}

/** @param {Api.QueueStatus} status */
function changeSettings({ vhost, stream, queue: { name, configuration: { effective } } }) {
  ask({
    title: `Settings of ${name}`, verb: 'Apply', destructive: true, fields: [settingFields(stream ? 'stream' : 'queue', effective)],
    text: 'Changes outrank the declaration and the policy, and reach the messages that it has. So a lower limit may discard some.',
  }, async answers => {
    await call(vhost, 'Broker/UpdateQueue', { name, stream, set: readSettings(answers, effective), disable: clearedSettings(answers, effective) });
    return 'Changed the settings.';
  });
}

/** @param {Api.QueueStatus} status */
function pause({ vhost, queue: { name, paused } }) {
  const verb = paused ? 'Resume' : 'Pause';
  ask({ title: `${verb} ${name}?`, verb, text: paused ? 'It delivers messages again.' : 'It goes on taking messages, and delivers none.' },
    () => call(vhost, 'Broker/PauseQueue', { name, paused: !paused }).then(() => `${verb}d ${name}.`));
}

/** @param {Api.QueueStatus} status */
function purge({ vhost, queue: { name, ready } }) {
  confirm(`Purge ${name}?`, `All that waits in it is discarded for good: now ${counted(ready, 'ready message')}, and any that wait for a retry.`, 'Purge',
    () => call(vhost, 'Broker/PurgeQueue', { name }).then(({ discarded }) => `Discarded ${counted(discarded, 'message')}.`));
}

/** @param {Api.QueueStatus} status */
function remove({ vhost, stream, queue: { name } }) {
  confirm(`Delete ${name}?`, `It goes from ${vhost} for good, with its messages and bindings, and its consumers are ended.`, 'Delete', async () => {
    await call(vhost, 'Broker/DeleteQueue', { name, stream });
    go('queues');
    return `Deleted ${name}.`;
  });
}
