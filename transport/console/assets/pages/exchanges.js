import { call } from '../api.js';
import { enumWords, exchangeName } from '../format.js';
import { ask, choice, columns, confirm, field, vhostChoice } from '../ui/dialog.js';
import { publish } from '../ui/message.js';
import { aside, badge, button, card, empty, figure, heading, link, searchBox } from '../ui/parts.js';
import { readSettings, settingFields, settingsInBrief } from '../ui/settings.js';
import { noMatch, pager, table } from '../ui/table.js';
import { href } from '../view.js';

/** @type {Api.ExchangeType[]} */
const types = ['EXCHANGE_TYPE_DIRECT', 'EXCHANGE_TYPE_TOPIC', 'EXCHANGE_TYPE_FANOUT', 'EXCHANGE_TYPE_HEADERS', 'EXCHANGE_TYPE_CONSISTENT_HASH'];

/** @param {Api.ExchangeType} type */
export const typeWords = type => enumWords(type, 'EXCHANGE_TYPE_');

/** @param {string} vhost @param {string} exchange */
export const exchangeLink = (vhost, exchange) => link(href('routing', { in: vhost, exchange }), exchangeName(exchange));

/** @type {import('../view.js').Page} */
export async function exchangesPage(view) {
  const { exchanges, found } = await call(view.vhost, 'Monitor/SearchExchanges', { search: view.search });
  return [
    heading('Exchanges', 'Open one to see where its messages go.', button('New exchange', () => declare(view), 'primary')),
    card('', searchBox(view.params, 'Search by name'),
      table(exchanges, noMatch(view, empty('There are no exchanges', 'You have access to no virtual host.')), [
        { title: 'Name', cell: ({ vhost, exchange: x }) => [exchangeLink(vhost, x.name), x.internal && badge('internal'), x.autoDelete && badge('auto-delete'), view.mixed && vhost !== '/' && aside(`in ${vhost}`)] },
        { title: 'Type', cell: ({ exchange }) => typeWords(exchange.type) },
        { title: 'Settings', cell: ({ exchange }) => settingsInBrief(exchange.configuration?.effective), style: 'minor' },
        { title: 'Bindings', cell: ({ bindings }) => figure(bindings), style: 'number minor' },
        {
          title: '', style: 'actions', cell: ({ vhost, exchange: { name } }) => [
            !/^(amq\.|$)/.test(name) && button('Delete', () => remove(vhost, name), 'plain danger'), button('Publish', () => publish(vhost, { exchange: name, key: '' }), 'plain'),
          ],
        },
      ]),
      pager(view, found.matched)),
  ];
}

/** @param {import('../view.js').View} view */
function declare(view) {
  ask({
    title: 'New exchange', verb: 'Create',
    fields: [field('Name', 'name', { required: true }), columns(choice('Type', 'type', types.map(type => [type, typeWords(type)])), vhostChoice(view)), settingFields('exchange')],
  }, async answers => {
    await call(answers.vhost, 'Broker/DeclareExchange', { name: answers.name, type: types.find(type => type === answers.type), settings: readSettings(answers) });
    return `Created ${answers.name}.`;
  });
}

/** @param {string} vhost @param {string} name */
const remove = (vhost, name) => confirm(`Delete ${name}?`, `It goes from ${vhost} with its bindings, and publishing to it fails from then on.`, 'Delete',
  () => call(vhost, 'Broker/DeleteExchange', { name }).then(() => `Deleted ${name}.`));
