// Lists, adds and removes bindings, for the pages of queues and of routes.

import { call } from '../api.js';
import { area, ask, choice, columns, confirm, field, folded } from '../ui/dialog.js';
import { headersText, parseHeaders } from '../ui/message.js';
import { badge, button, code, queueLink } from '../ui/parts.js';
import { table } from '../ui/table.js';
import { exchangeLink } from './exchanges.js';

/** What a message must have to follow a binding. @param {Api.Binding} binding */
export const condition = ({ key, headers, selector }) => [key, headersText(headers), selector?.tags, selector?.sql].filter(Boolean).join(' & ');

/** @param {Api.FoundBinding[]} bindings @param {import('../dom.js').Child} ifEmpty */
export const bindingTable = (bindings, ifEmpty) => table(bindings, ifEmpty, [
  { title: 'From', cell: ({ vhost, binding }) => exchangeLink(vhost, binding.exchange) },
  { title: 'When', cell: ({ binding }) => code(condition(binding)) },
  { title: 'To', cell: ({ vhost, binding }) => binding.queue ? queueLink(vhost, binding.queue) : [exchangeLink(vhost, binding.toExchange), badge('exchange')] },
  { title: '', cell: found => !!found.binding.exchange && button('Unbind', () => unbind(found), 'plain danger'), style: 'actions' },
]);

/** @param {string} vhost @param {{ exchange?: string, queue?: string }} known */
export function bind(vhost, known) {
  ask({
    title: 'New binding', verb: 'Bind',
    fields: [
      field('From the exchange', 'exchange', { required: true, value: known.exchange }),
      columns(choice('To', 'kind', [['queue', 'A queue or stream'], ['exchange', 'An exchange']]), field('Named', 'to', { required: true, value: known.queue })),
      field('Key or pattern', 'key', { placeholder: 'orders.*.created' }),
      folded('Headers and selector', area('Headers', 'headers', { placeholder: 'name=value, one to a line' }), field('SQL92 condition', 'sql')),
    ],
  }, async ({ exchange, kind, to, key, headers, sql }) => {
    const destination = kind === 'queue' ? { queue: to } : { toExchange: to };
    await call(vhost, 'Broker/Bind', { binding: { exchange, ...destination, key, headers: parseHeaders(headers.split('\n')), selector: { sql } } });
    return `Bound ${to} to ${exchange}.`;
  });
}

/** @param {Api.FoundBinding} found */
function unbind({ vhost, binding }) {
  const to = binding.queue || binding.toExchange;
  confirm(`Unbind ${to} from ${binding.exchange}?`, `Messages no longer follow the binding “${condition(binding)}”.`, 'Unbind',
    () => call(vhost, 'Broker/Unbind', { binding }).then(() => `Unbound ${to}.`));
}
