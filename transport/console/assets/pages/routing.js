// The picture of a virtual host's routes. The node itself says where a key would go.

import { call, wordsOf } from '../api.js';
import { h, valueOf } from '../dom.js';
import { count, counted, exchangeName } from '../format.js';
import { parseHeaders, publish } from '../ui/message.js';
import { aside, banner, button, card, code, empty, heading, options, queueLink, typeInto } from '../ui/parts.js';
import { picture } from '../ui/picture.js';
import { pager } from '../ui/table.js';
import { change, here, href } from '../view.js';
import { bind, bindingTable, condition } from './bindings.js';
import { typeWords } from './exchanges.js';

/** @import { Page } from '../view.js' */

/** A virtual host with more bindings is drawn one exchange at a time. */
const mostDrawn = 60;
const mostExchanges = 1000, mostNamed = 8;

/** @type {Page} */
export async function routingPage(view) {
  const { vhost, params } = view;
  const [{ exchanges }, all] = await Promise.all([
    call(vhost, 'Monitor/SearchExchanges', { search: { limit: mostExchanges } }), call(vhost, 'Monitor/SearchBindings', { search: { limit: mostDrawn } }),
  ]);
  const busiest = [...exchanges].sort((a, b) => Number(b.bindings) - Number(a.bindings))[0];
  const exchange = params.exchange ?? busiest.exchange.name, key = params.key ?? '';
  const own = exchange ? await call(vhost, 'Monitor/SearchBindings', { search: { ...view.search, allVhosts: false }, exchange }) : undefined;
  const whole = Number(all.found.matched) <= mostDrawn;
  const route = key || params.headers || params.key === '' ? await view.once('route', () => trace(vhost, exchange, key, params.headers ?? '')) : undefined;
  const drawn = (whole ? all : own)?.bindings.map(found => found.binding) ?? [];
  const names = new Set([exchange, ...exchanges.map(found => found.exchange.name)].sort());
  const traced = typeof route === 'object' ? route : undefined;
  return [
    heading('Routing', `Type a routing key to see where it would go in virtual host ${vhost}. Nothing is published.`,
      button('New binding', () => bind(vhost, { exchange })), button('Publish', () => publish(vhost, { exchange, key }), 'primary')),
    card('', false,
      h('div', { class: 'trace' },
        h('label', {}, h('span', {}, 'Exchange'),
          h('select', { onchange: event => change({ exchange: valueOf(event) }) }, options([...names].map(name => [name, exchangeName(name)]), exchange))),
        h('label', {}, h('span', {}, 'Routing key'), h('input', { type: 'search', value: key, placeholder: 'orders.eu.created', spellcheck: 'false', oninput: typeInto('key') })),
        h('label', {}, h('span', {}, 'Headers'), h('input', { value: params.headers, placeholder: 'name=value; name=value', spellcheck: 'false', oninput: typeInto('headers') })),
        h('div', { class: 'stack', role: 'status' }, typeof route === 'string' ? banner(route) : route && verdict(vhost, route))),
      h('div', { class: 'canvas' },
        drawn.length || traced?.hops.length
          ? draw(vhost, exchanges.map(found => found.exchange), drawn, traced)
          : empty('There are no bindings to draw', 'Add one above, or run ', code("ferry queue bind orders amq.topic 'orders.#'")),
        !whole && aside(`Of ${count(all.found.matched)} bindings, this shows those listed below, and those that the key follows.`))),
    own && card(`Bindings from ${exchange}`, false, bindingTable(own.bindings, empty('It has no bindings', 'Its messages go nowhere.')), pager(view, own.found.matched)),
  ];
}

/** Gives the route, or what is wrong with the question. @param {string} vhost @param {string} exchange @param {string} key @param {string} headers */
async function trace(vhost, exchange, key, headers) {
  try {
    return await call(vhost, 'Monitor/TraceRoute', { exchange, key, message: { headers: parseHeaders(headers.split(';')) } });
  } catch (error) {
    return wordsOf(error);
  }
}

/** @param {string} vhost @param {Api.TraceRouteResponse} route */
function verdict(vhost, { queues, queueCount }) {
  if (!queues.length) return banner([h('b', {}, 'Unroutable: '), 'no queue would receive it.'], 'warn');
  const named = queues.slice(0, mostNamed).flatMap((name, i) => [i > 0 && ', ', queueLink(vhost, name)]);
  return banner([h('b', {}, `Reaches ${counted(queueCount, 'queue')}: `), ...named, queues.length > mostNamed && ' and more'], 'accent');
}

/** @param {string} vhost @param {Api.Exchange[]} exchanges @param {Api.Binding[]} bindings @param {Api.TraceRouteResponse | undefined} route */
function draw(vhost, exchanges, bindings, route) {
  const byName = new Map(exchanges.map(exchange => [exchange.name, exchange]));
  /** @type {Map<string, import('../ui/picture.js').Box>} */
  const boxes = new Map();
  /** @type {Map<string, import('../ui/picture.js').Arrow>} */
  const arrows = new Map();
  /** @param {string} name */
  function addExchange(name) {
    const id = `exchange ${name}`, type = byName.get(name)?.type;
    boxes.set(id, { id, label: exchangeName(name), kind: `${type ? typeWords(type) : ''} exchange`, isExchange: true, to: here({ exchange: name }), lit: !!route?.exchanges.includes(name) });
    return id;
  }
  /** @param {string} name */
  function addQueue(name) {
    const id = `queue ${name}`;
    boxes.set(id, { id, label: name, kind: '', isExchange: false, to: href('queue', { in: vhost, name }), lit: !!route?.queues.includes(name) });
    return id;
  }
  /** @param {Pick<Api.Binding, 'exchange' | 'queue' | 'toExchange'>} ends @param {string | undefined} when None, for an alternate exchange. @param {boolean} lit */
  function addArrow({ exchange, queue, toExchange }, when, lit) {
    const from = addExchange(exchange), to = queue ? addQueue(queue) : addExchange(toExchange);
    arrows.set(JSON.stringify([from, to, when]), { from, to, lit, label: when ?? 'otherwise', dashed: when === undefined });
  }
  for (const binding of bindings) addArrow(binding, condition(binding), false);
  for (const { name, configuration } of exchanges) {
    const toExchange = configuration?.effective?.alternateExchange;
    if (toExchange && boxes.has(`exchange ${name}`)) addArrow({ exchange: name, queue: '', toExchange }, undefined, false);
  }
  for (const { binding, alternate } of route?.hops.slice(0, mostDrawn) ?? []) addArrow(binding, alternate ? undefined : condition(binding), true);
  return picture([...boxes.values()], [...arrows.values()], !!route);
}
