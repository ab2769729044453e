import { call } from '../api.js';
import { bytes, parseWhole } from '../format.js';
import { ask, confirm, field } from '../ui/dialog.js';
import { aside, bar, button, card, empty, figure, heading, link, searchBox } from '../ui/parts.js';
import { noMatch, pager, table } from '../ui/table.js';
import { href } from '../view.js';
import { exportDefinitions, importDefinitions } from './definitions.js';
import { changeLimits, limitsInBrief } from './limits.js';

/** @type {import('../view.js').Page} */
export async function vhostsPage(view) {
  const { text, offset, limit } = view.search, manages = view.is('administrator');
  const vhosts = (await call('', 'Admin/ListVHosts', {})).vhosts.filter(vhost => vhost.name.toLowerCase().includes(text.toLowerCase()));
  /** @param {'scheduled' | 'transactions' | 'parked'} page @param {Api.VHost} vhost @param {string} n */
  const tally = (page, vhost, n) => Number(n) ? link(href(page, { vhost: vhost.name }), figure(n)) : figure(n);
  return [
    heading('Virtual hosts', 'Each has its own queues, exchanges and permissions.',
      manages && [button('Export definitions', exportDefinitions), button('Import definitions', () => importDefinitions(view.vhost)), button('New virtual host', create, 'primary')]),
    card('', searchBox(view.params, 'Search by name'),
      table(vhosts.slice(offset, offset + limit), noMatch(view, empty('You have access to no virtual host', 'An administrator can grant it.')), [
        { title: 'Name', cell: v => [link(href('', { vhost: v.name }), v.name), v.description && aside(v.description), limitsInBrief(v.limits)] },
        { title: 'Stored', cell: stored },
        { title: 'Queues', cell: v => figure(v.queues), style: 'number minor' },
        { title: 'Scheduled', cell: v => tally('scheduled', v, v.delayed), style: 'number minor' },
        { title: 'Undecided', cell: v => tally('transactions', v, v.undecided), style: 'number minor' },
        { title: 'Parked', cell: v => tally('parked', v, v.parked), style: 'number minor' },
        manages && {
          title: '', style: 'actions', cell: v => [
            button('Quota', () => changeQuota(v), 'plain'), button('Limits', () => changeLimits({ vhost: v.name }, v.limits), 'plain'), button('Delete', () => remove(v.name), 'plain danger'),
          ],
        },
      ]),
      pager(view, vhosts.length)),
  ];
}

/** @param {Api.VHost} vhost */
function stored({ storedBytes, quotaBytes }) {
  const share = Number(storedBytes) / Number(quotaBytes);
  return Number(quotaBytes) ? [`${bytes(storedBytes)} of ${bytes(quotaBytes)}`, bar(Math.min(share, 1), share >= 1 ? 'bad' : 'accent')] : bytes(storedBytes);
}

const create = () => ask({ title: 'New virtual host', verb: 'Create', text: 'You get every permission on it.', fields: [field('Name', 'name', { required: true })] },
  ({ name }) => call('', 'Admin/CreateVHost', { name }).then(() => `Created ${name}.`));

/** @param {Api.VHost} vhost */
const changeQuota = ({ name, quotaBytes }) => ask({
  title: `Quota of ${name}`, verb: 'Save', text: 'Its publishers are held while it stores this much. Nothing is discarded.',
  fields: [field('Bytes', 'quota', { value: Number(quotaBytes) ? quotaBytes : '', placeholder: 'no quota' })],
}, async ({ quota }) => call('', 'Admin/SetQuota', { vhost: name, bytes: quota ? parseWhole(quota) : 0 }).then(() => 'Changed the quota.'));

/** @param {string} name */
const remove = name => confirm(`Delete the virtual host ${name}?`, 'All of its queues, streams, exchanges and messages go for good, and its connections are ended.', 'Delete',
  () => call('', 'Admin/DeleteVHost', { name }).then(() => `Deleted ${name}.`));
