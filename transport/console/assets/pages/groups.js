// The groups that read streams, with their lag.

import { call } from '../api.js';
import { h } from '../dom.js';
import { ask, choice, confirm, field } from '../ui/dialog.js';
import { badge, bar, button, card, code, empty, figure, heading, queueLink, searchBox } from '../ui/parts.js';
import { noMatch, pager, table } from '../ui/table.js';

/** @type {import('../view.js').Page} */
export async function groupsPage(view) {
  const { groups, found } = await call(view.vhost, 'Monitor/SearchGroups', { search: view.search, byLag: true });
  return [
    heading('Groups', 'Readers that share a stream, the furthest behind first.'),
    card('', searchBox(view.params, 'Search by group or stream'),
      groupTable(groups, noMatch(view, empty('There are no groups yet', 'One begins when its first member joins, as with ', code('ferry stream read events --group billing')))),
      pager(view, found.matched)),
  ];
}

/** @param {Api.FoundGroup[]} groups @param {import('../dom.js').Child} ifEmpty */
export function groupTable(groups, ifEmpty) {
  const mostLag = Math.max(...groups.map(({ group }) => Number(group.lag)));
  const isIdle = (/** @type {Api.Group} */ group) => !group.members && Number(group.lag) > 0;
  return table(groups, ifEmpty, [
    { title: 'Group', cell: ({ group }) => [h('b', {}, group.name), isIdle(group) && badge('no members', 'warn')] },
    { title: 'Stream', cell: ({ vhost, group }) => queueLink(vhost, group.stream) },
    { title: 'Members', cell: ({ group }) => figure(group.members), style: 'number minor' },
    { title: 'Lag', cell: ({ group }) => figure(group.lag), style: 'number' },
    { title: 'Beside the worst', cell: ({ group }) => bar(Number(group.lag) / mostLag, isIdle(group) ? 'warn' : 'accent'), style: 'minor' },
    { title: '', cell: found => [button('Rewind', () => rewind(found), 'plain'), button('Delete', () => remove(found), 'plain danger')], style: 'actions' },
  ]);
}

/** @param {Api.FoundGroup} found */
function rewind({ vhost, group: { stream, name } }) {
  ask({
    title: `Rewind ${name}?`, verb: 'Rewind', destructive: true, text: `Its members carry on from there in ${stream}, so they repeat or skip messages.`,
    fields: [
      choice('To', 'to', [['first', 'The first message that is kept'], ['next', 'The end, skipping all that it lags by'], ['time', 'The time below']]),
      field('Local time', 'time', { type: 'datetime-local' }),
    ],
  }, async ({ to, time }) => {
    if ((to === 'time') !== !!time) throw new Error('Either choose “The time below” and give one, or do neither.');
    await call(vhost, 'Streams/RewindGroup', { stream, group: name, to: time ? { time: new Date(time).toISOString() } : to === 'next' ? { next: true } : {} });
    return `Rewound ${name}.`;
  });
}

/** @param {Api.FoundGroup} found */
const remove = ({ vhost, group: { stream, name } }) => confirm(`Delete ${name}?`, `Its place in ${stream} is forgotten. The messages stay.`, 'Delete',
  () => call(vhost, 'Streams/DeleteGroup', { stream, group: name }).then(() => `Deleted ${name}.`));
