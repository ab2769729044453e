// Messages that are in no queue yet: the scheduled, the undecided and the parked.

import { call } from '../api.js';
import { counted, parseDuration } from '../format.js';
import { ask, confirm, field } from '../ui/dialog.js';
import { aside, badge, button, card, code, empty, figure, heading, moment, queueLink } from '../ui/parts.js';
import { cursorPager, table } from '../ui/table.js';

/** @import { Page } from '../view.js' */

/** How many rows the node gives for a page of these. */
const fullPage = 1000;

/** @param {string} vhost @param {{ exchange: string, key: string }} to */
const destination = (vhost, { exchange, key }) => exchange ? [exchange, aside(code(key))] : queueLink(vhost, key);

/** @param {{ id: string }[]} rows */
const nextAfter = rows => rows.length === fullPage && rows[fullPage - 1].id;

/** @type {Page} */
export async function scheduledPage(view) {
  const { vhost } = view;
  const { scheduled, next } = await call(vhost, 'Broker/ListScheduled', { after: view.params.from });
  /** @param {string} id */
  const cancel = id => confirm(`Discard ${id}?`, 'Every scheduled message with this id is discarded, and never delivered.', 'Discard',
    () => call(vhost, 'Broker/CancelScheduled', { ids: [id] }).then(({ cancelled }) => `Cancelled ${counted(cancelled, 'message')}.`));
  /** @param {string} id */
  const reschedule = id => ask({ title: `Reschedule ${id}`, verb: 'Reschedule', fields: [field('Deliver after', 'delay', { required: true, placeholder: '0 for now, or 30s, 5m, 7d' })] },
    async ({ delay }) => `Rescheduled ${counted((await call(vhost, 'Broker/Reschedule', { ids: [id], delay: parseDuration(delay) })).rescheduled, 'message')}.`);
  return [
    heading('Scheduled', `Messages in virtual host ${vhost} that are not yet due, the soonest first.`),
    card('', false, table(scheduled, empty('Nothing is scheduled', 'Publish with a delay, as with ', code('ferry publish --queue orders --delay 1h hello')), [
      { title: 'Id', cell: m => code(m.id) },
      { title: 'Goes to', cell: m => destination(vhost, m), style: 'minor' },
      { title: 'Due', cell: m => moment(m.deliverAt) },
      { title: '', cell: m => [button('Reschedule', () => reschedule(m.id), 'plain'), button('Cancel', () => cancel(m.id), 'plain danger')], style: 'actions' },
    ]), cursorPager(view, next || false)),
  ];
}

/** @type {Page} */
export async function transactionsPage(view) {
  const { vhost } = view;
  const { transactions } = await call(vhost, 'Broker/ListTransactions', { after: view.params.from });
  /** @param {Api.Transaction} transaction */
  const commit = ({ id, messages }) => confirm(`Commit ${id}?`, `This publishes its ${counted(messages, 'message')}. Do it only if the producer’s own transaction committed.`, 'Commit',
    () => call(vhost, 'Broker/Commit', { id }).then(({ parked }) => parked ? `Committed ${id}, but it has nowhere to go and is parked.` : `Committed ${id}.`));
  /** @param {Api.Transaction} transaction */
  const rollBack = ({ id, messages }) => confirm(`Roll back ${id}?`, `This discards its ${counted(messages, 'message')} for good.`, 'Roll back',
    () => call(vhost, 'Broker/Rollback', { id }).then(() => `Rolled back ${id}.`));
  return [
    heading('Transactions', `Half-messages in virtual host ${vhost} that their producers have not decided.`),
    card('', false, table(transactions, empty('Nothing is undecided', 'A half-message shows here until it is committed or rolled back.'), [
      { title: 'Id', cell: t => code(t.id) },
      { title: 'Producers', cell: t => t.group, style: 'minor' },
      { title: 'Goes to', cell: t => destination(vhost, t), style: 'minor' },
      { title: 'Prepared', cell: t => moment(t.preparedAt) },
      { title: 'Checks', cell: t => figure(t.checks), style: 'number minor' },
      { title: '', cell: t => [button('Commit', () => commit(t), 'plain'), button('Roll back', () => rollBack(t), 'plain danger')], style: 'actions' },
    ]), cursorPager(view, nextAfter(transactions))),
  ];
}

/** @type {Page} */
export async function parkedPage(view) {
  const { vhost } = view;
  const { parked } = await call(vhost, 'Admin/ListParked', { after: view.params.from });
  /** @param {string} id */
  const retry = id => ask({ title: `Retry ${id}?`, text: 'It returns to its queue, or is routed again.', verb: 'Retry' },
    () => call(vhost, 'Admin/RetryParked', { ids: [id] }).then(({ retried }) => `Retried ${counted(retried, 'message')}.`));
  /** @param {string} id */
  const discard = id => confirm(`Discard ${id}?`, 'The message is gone for good.', 'Discard',
    () => call(vhost, 'Admin/DiscardParked', { ids: [id] }).then(({ discarded }) => `Discarded ${counted(discarded, 'message')}.`));
  return [
    heading('Parked', `Messages in virtual host ${vhost} that wait for an operator.`),
    card('', false, table(parked, empty('Nothing is parked', 'A message is parked, rather than lost, when it has nowhere to go or passes its delivery limit.'), [
      { title: 'Id', cell: m => [code(m.id), m.messageId && aside(m.messageId)] },
      { title: 'Why', cell: m => badge(m.reason.replaceAll('_', ' '), 'warn') },
      { title: 'From', cell: m => m.queue ? queueLink(vhost, m.queue) : destination(vhost, m), style: 'minor' },
      { title: 'Parked', cell: m => moment(m.parkedAt), style: 'minor' },
      { title: '', cell: m => [button('Retry', () => retry(m.id), 'plain'), button('Discard', () => discard(m.id), 'plain danger')], style: 'actions' },
    ]), cursorPager(view, nextAfter(parked))),
  ];
}
