// The cluster's members.

import { call } from '../api.js';
import { h } from '../dom.js';
import { bytes, counted } from '../format.js';
import { ask, confirm } from '../ui/dialog.js';
import { aside, badge, bar, button, card, figure } from '../ui/parts.js';
import { table } from '../ui/table.js';

/** @param {Api.GetClusterResponse} cluster */
export function clusterInBrief({ nodes, leader }) {
  const ready = nodes.filter(node => node.report?.state === 'ready').length;
  return `${ready} of ${counted(nodes.length, 'node')} ready, ${leader ? `led by ${leader}` : 'with no leader'}.`;
}

/** @param {Api.Node} node */
function state({ report, alive }) {
  if (!report) return badge(alive ? 'not answering' : 'down', 'bad');
  return [
    badge(report.state, report.state === 'ready' ? 'good' : 'warn'),
    Number(report.snapshotTotalBytes) > 0 && aside(`Has copied ${bytes(report.snapshotBytes)} of ${bytes(report.snapshotTotalBytes)}`),
    ...report.warnings.map(warning => aside(warning)),
  ];
}

/** @param {Api.NodeReport} report */
function disk(report) {
  const used = 1 - Number(report.diskFreeBytes) / Number(report.diskTotalBytes);
  return [bar(used, used > 0.9 ? 'bad' : 'accent'), aside(`${bytes(report.diskFreeBytes)} free of ${bytes(report.diskTotalBytes)}`)];
}

/** @param {string} name */
const drain = name => confirm(`Drain ${name}?`, 'It hands over leadership and sends its clients to other nodes, until it is undrained.', 'Drain',
  () => call('', 'Admin/DrainNode', { name }).then(() => `Drained ${name}.`));

/** @param {string} name */
const undrain = name => ask({ title: `Undrain ${name}?`, text: 'It takes clients again.', verb: 'Undrain' },
  () => call('', 'Admin/UndrainNode', { name }).then(() => `Undrained ${name}.`));

/** @param {import('../view.js').View} view @param {Api.GetClusterResponse} cluster */
export const nodesCard = (view, { nodes }) => card('Nodes', false, table(nodes, false, [
  { title: 'Node', cell: node => [h('b', {}, node.name), node.leads && badge('leader', 'accent'), !node.voter && badge('not voting'), aside(node.address)] },
  { title: 'State', cell: state },
  { title: 'Disk', cell: ({ report }) => report && disk(report), style: 'minor' },
  { title: 'Data', cell: ({ report }) => report && bytes(report.dataBytes), style: 'number minor' },
  { title: 'Entries behind', cell: node => node.report && figure(node.lag), style: 'number' },
  view.is('administrator') && nodes.length > 1 && {
    title: '', style: 'actions', cell: ({ name, drained }) => drained ? button('Undrain', () => undrain(name), 'plain') : button('Drain', () => drain(name), 'plain'),
  },
]));
