// Shows messages, and publishes them.

import { call } from '../api.js';
import { decode, download, encode } from '../bytes.js';
import { h } from '../dom.js';
import { bytes, count, counted, exactly, exchangeName, parseDuration } from '../format.js';
import { area, ask, columns, field, folded } from './dialog.js';
import { badge, button, facts } from './parts.js';

const shownBytes = 16 << 10, shownBinaryBytes = 512;

/** @param {Uint8Array} data */
const hex = data => Array.from(data, byte => byte.toString(16).padStart(2, '0')).join(' ');

/** The start of a body: as text if that is UTF-8, and otherwise in hexadecimal. @param {string} base64 */
function preview(base64) {
  const size = base64.length / 4 * 3 - (base64.slice(-2).split('=').length - 1);
  const start = decode(base64.slice(0, Math.ceil(shownBytes / 3) * 4));
  try {
    return { size, shown: start.length, text: new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(start, { stream: start.length < size }) };
  } catch {
    return { size, shown: Math.min(size, shownBinaryBytes), text: hex(start.subarray(0, shownBinaryBytes)), binary: true };
  }
}

/** @param {Api.Value} value @returns {string} */
export function valueText(value) {
  if (value.list) return `[${value.list.values.map(valueText).join(', ')}]`;
  if (value.table) return `{${headersText(value.table.fields)}}`;
  if (value.bytes !== undefined) return `bytes ${hex(decode(value.bytes))}`;
  return String(value.text ?? value.int ?? value.float ?? value.bool ?? value.time ?? null);
}

/** @param {Record<string, Api.Value>} headers */
export const headersText = headers => Object.entries(headers).map(([name, value]) => `${name}=${valueText(value)}`).join(', ');

/**
 * Reads "name=value" from each line. As in JSON, a whole number or true or false is one unless it is in quotes.
 * @param {string[]} lines @returns {Record<string, Api.Given<Api.Value>>}
 */
export const parseHeaders = lines => Object.fromEntries(lines.filter(line => line.trim()).map(line => {
  const [, name, value] = line.trim().match(/^([^=]+?)\s*=\s*(.*)$/) ?? [];
  if (!name) throw new Error(`“${line.trim()}” is not a header. Write name=value.`);
  if (/^(0|-?[1-9]\d{0,17})$/.test(value)) return [name, { int: value }];
  return [name, /^(true|false)$/.test(value) ? { bool: value === 'true' } : { text: value.replace(/^"(.*)"$/, '$1') }];
}));

/**
 * One message, folded to a line.
 * @param {string} place Its position or offset.
 * @param {Pick<Api.Peeked, 'exchange' | 'key' | 'message' | 'deaths'>} stored
 * @param {import('../dom.js').Child} notes
 */
export function messageRow(place, { exchange, key, message, deaths }, notes) {
  const body = preview(message.body), { details } = message, headers = Object.entries(message.headers);
  return h('details', { class: 'message', 'data-key': place },
    h('summary', {},
      h('span', { class: 'place' }, place),
      h('code', {}, body.text.slice(0, 200) || '(empty)'),
      h('span', { class: 'notes' }, body.binary && badge('binary'), deaths.length > 0 && badge(deaths[0].reason, 'bad'), notes)),
    h('div', {},
      facts([
        ['Exchange', exchangeName(exchange)], ['Routing key', key], ['Id', message.id], ['Content type', message.contentType],
        ['Encoding', details?.contentEncoding], ['Type', details?.type], ['Application', details?.appId], ['User', details?.userId],
        ['Correlation id', message.correlationId], ['Reply to', message.replyTo], ['Order key', message.orderKey],
        ['Priority', message.priority], ['TTL', message.ttl && exactly(message.ttl)],
        ['Headers', headers.length > 0 && headers.map(([name, value]) => h('div', {}, h('code', {}, `${name}: ${valueText(value)}`)))],
        ['Dead-lettered', deaths.map(death => `${death.reason} in ${death.queue}, ${counted(death.count, 'time')}`).join('; ')],
      ]),
      h('pre', {}, body.text),
      h('footer', {}, body.shown < body.size ? `The first ${count(body.shown)} bytes of ${bytes(body.size)}` : bytes(body.size),
        button('Save the body', () => download(`message-${place}.bin`, [decode(message.body)]), 'plain'))));
}

/** @param {string} vhost @param {{ queue: string } | { exchange: string, key: string }} to */
export function publish(vhost, to) {
  ask({
    title: `Publish to ${'queue' in to ? to.queue : exchangeName(to.exchange)}`, verb: 'Publish',
    fields: [
      'key' in to && field('Routing key', 'key', { value: to.key }),
      area('Body', 'body', { rows: 6 }),
      area('Headers', 'headers', { placeholder: 'name=value, one to a line' }),
      folded('Delay and properties', columns(
        field('Delay', 'delay', { placeholder: '30s, 5m, 7d' }), field('Id', 'id'), field('Content type', 'contentType'), field('Order key', 'orderKey'))),
    ],
  }, async ({ key, body, headers, delay, id, contentType, orderKey }) => {
    const message = { body: encode(new TextEncoder().encode(body)), headers: parseHeaders(headers.split('\n')), id, contentType, orderKey };
    await call(vhost, 'Broker/Publish', { ...to, key, message, delay: delay ? parseDuration(delay) : undefined });
    return delay ? 'Scheduled the message.' : 'Published the message.';
  });
}
