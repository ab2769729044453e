// Shows the messages of a queue or a stream, and leaves them where they are.

import { call, responses } from '../api.js';
import { h, valueOf } from '../dom.js';
import { count, counted } from '../format.js';
import { ask, field } from '../ui/dialog.js';
import { messageRow } from '../ui/message.js';
import { badge, button, card, empty, moment, options } from '../ui/parts.js';
import { cursorPager } from '../ui/table.js';
import { change, refresh } from '../view.js';

/** @import { Tab } from './queue.js' */

const pageMessages = 20;

/** @type {Tab} */
export async function browseQueue(view, { vhost, queue }) {
  const parked = view.params.tab === 'parked';
  const { rows, last, dead } = await view.once('messages', async () => {
    const { messages } = await call(vhost, 'Broker/Peek', { queue: queue.name, parked, after: view.params.from, limit: pageMessages });
    return { rows: messages, last: messages[messages.length - 1], dead: messages.some(m => m.deaths.length) };
  });
  const more = rows.length > 0 && (!!view.params.from || rows.length < (parked ? Number(queue.parked) : Number(queue.ready) + Number(queue.retrying)));
  const nothing = parked
    ? empty('Nothing is parked', 'A message is parked when it passes the delivery limit and has nowhere else to go.')
    : empty(view.params.from ? 'There are no more messages' : 'No messages wait', 'Those that consumers hold are not shown.');
  return card(parked ? 'Parked messages' : 'Waiting messages',
    h('div', { class: 'tools' }, h('span', { class: 'aside' }, 'Browsing leaves them in place.'), button('Reload', refresh),
      (dead || parked && rows.length > 0) && button('Redrive', () => redrive(vhost, queue.name, parked))),
    rows.length ? rows.map(m => messageRow(m.position, m, [
      m.redeliveries > 0 && badge(`redelivered ${counted(m.redeliveries, 'time')}`, 'warn'), m.retryAt && badge(['retry ', moment(m.retryAt)]), moment(m.since),
    ])) : nothing,
    cursorPager(view, more && last.position));
}

/** @param {string} vhost @param {string} queue @param {boolean} parked */
function redrive(vhost, queue, parked) {
  ask({
    title: `Redrive ${queue}?`, verb: 'Redrive', destructive: true,
    text: parked ? 'Its parked messages return to it, and are delivered again.' : 'Its dead letters return to the queues where they died, and are delivered again.',
    fields: [field('Only those whose headers match (optional)', 'sql', { placeholder: "region = 'eu' AND attempts < 5" })],
  }, async ({ sql }, progress) => {
    let outcome = '';
    for await (const { examined, total, moved, skipped } of responses(vhost, 'Broker/Redrive', { queue, parked, selector: { sql } })) {
      progress(`Examined ${count(examined)} of ${count(total)}…`);
      outcome = `Moved ${counted(moved, 'message')}${Number(skipped) ? `, and left ${count(skipped)} with nowhere to go` : ''}.`;
    }
    return outcome;
  });
}

/** Reads a page that ends before an offset, or with the newest message. @param {string} vhost @param {string} stream @param {number} partition @param {string | undefined} before */
async function readPage(vhost, stream, partition, before) {
  const { first, next } = (await call(vhost, 'Streams/GetStream', { name: stream })).stream.partitions[partition] ?? { first: 0, next: 0 };
  const end = Math.min(Number(before ?? next), Number(next)), offset = Math.max(end - pageMessages, Number(first));
  /** @type {Api.Record[]} */
  const records = [];
  if (offset < end) {
    for await (const { runs } of responses(vhost, 'Streams/ReadStream', { stream, partitions: [partition], start: { offset } })) {
      records.push(...runs.flatMap(run => run.records).filter(record => Number(record.offset) < end));
      if (runs.some(run => Number(run.next) >= end)) break;
    }
  }
  return { records: records.reverse(), older: offset > Number(first) && String(offset) };
}

/** @type {Tab} */
export async function browseStream(view, { vhost, queue, partitions }) {
  const { partition = '0', from } = view.params;
  const { records, older } = await view.once('messages', () => readPage(vhost, queue.name, Number(partition), from));
  return card('Newest messages',
    h('div', { class: 'tools' },
      partitions > 1 && h('select', { 'aria-label': 'Partition', onchange: event => change({ partition: valueOf(event) }) },
        options(Array.from({ length: partitions }, (_, i) => [String(i), `Partition ${i}`]), partition)),
      button('Reload', refresh)),
    records.length ? records.map(record => messageRow(record.offset, record, moment(record.time))) : empty('This partition keeps no messages', 'Publish one above.'),
    cursorPager(view, older));
}
