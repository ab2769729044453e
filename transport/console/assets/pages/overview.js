// Answers "is all well?": what is stuck, how fast messages move, and how the nodes are.

import { Refusal, call, ifAllowed } from '../api.js';
import { h } from '../dom.js';
import { age, count, counted, sum } from '../format.js';
import { charts, historySeconds, sinceActive, watch } from '../ui/chart.js';
import { banner, card, code, empty, heading, link, tile, tiles } from '../ui/parts.js';
import { href } from '../view.js';
import { clusterInBrief, nodesCard } from './nodes.js';
import { queueTable } from './queues.js';

const stuckShown = 5;

/** @type {import('../view.js').Page} */
export async function overviewPage(view) {
  const { allVhosts } = view.search;
  const cluster = await ifAllowed(call('', 'Admin/GetCluster', {}));
  const top = [heading('Overview', cluster ? clusterInBrief(cluster) : 'What you may see of the cluster.'), cluster?.alarm && banner([h('b', {}, 'Publishers are held: '), cluster.alarm])];
  const nodes = cluster && nodesCard(view, cluster);
  let overview;
  try {
    overview = await call(view.vhost, 'Monitor/GetOverview', { allVhosts, historySeconds: allVhosts && view.is('monitoring') ? historySeconds : 0 });
  } catch (error) { // Without a majority, the nodes are what an operator needs to see.
    if (nodes && error instanceof Refusal && error.status === 503) return [...top, banner(error.message), nodes];
    throw error;
  }
  const { summary, history } = overview, stuck = sum(...Object.values(summary.stuck));
  const attention = stuck > 0 && await call(view.vhost, 'Monitor/SearchQueues', { search: { allVhosts, limit: stuckShown }, onlyStuck: true, order: 'QUEUE_ORDER_STUCK' });
  return [
    ...top,
    tiles(
      tile('Stuck', count(stuck), `of ${counted(summary.queues, 'queue')}, ${counted(summary.streams, 'stream')}`, { to: href('queues', { show: 'stuck' }), tone: stuck ? 'warn' : '' }),
      tile('Waiting', count(sum(summary.ready, summary.retrying)), `and ${count(summary.unacked)} unacked`, { to: href('queues', { sort: 'ready' }) }),
      tile('Oldest message', age(summary.oldest), 'in any queue', { to: href('queues', { sort: 'age', show: 'queues' }) }),
      tile('Scheduled', count(summary.delayed), `and ${count(summary.undecided)} undecided`, { to: href('scheduled') }),
      tile('Connections', count(overview.connections), counted(summary.consumers, 'consumer'), { to: href('connections') })),
    charts(history.length ? sinceActive(history) : watch(`overview ${view.params.vhost}`, summary)),
    h('div', { class: 'stack' },
      attention && card('Needs attention', link(href('queues', { show: 'stuck' }), 'See all'), queueTable(view, attention.queues, false)),
      !sum(summary.queues, summary.streams) && card('', false,
        empty('There are no queues yet', link(href('queues'), 'Add one here'), ', or run ', code('ferry queue declare orders')))),
    nodes,
  ];
}
