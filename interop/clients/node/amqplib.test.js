// @ts-check
// amqplib's promise API, publishing through one node and consuming through another.
import assert from 'node:assert/strict';
import { EventEmitter, on, once } from 'node:events';
import { test } from 'node:test';
import amqp from 'amqplib';

const nodes = (process.env.AMQP_URLS ?? '').split(',');

/**
 * Defines a test that is given a confirming channel to one node, and a plain channel to another.
 * @param {string} name
 * @param {(sender: amqp.ConfirmChannel, receiver: amqp.Channel) => Promise<void>} body
 */
function flow(name, body) {
  test(name, { timeout: 30_000 }, async (t) => {
    const [first, second] = await Promise.all([amqp.connect(nodes[0]), amqp.connect(nodes[1])]);
    t.after(() => Promise.all([first.close(), second.close()]));
    await body(await first.createConfirmChannel(), await second.createChannel());
  });
}

/**
 * Starts a consumer, and returns a function that waits for its next message: null if the broker cancelled it.
 * @param {amqp.Channel} channel
 * @param {string} queue
 * @param {amqp.Options.Consume} [options]
 * @returns {Promise<() => Promise<amqp.ConsumeMessage>>}
 */
async function consume(channel, queue, options) {
  const consumer = new EventEmitter();
  const messages = on(consumer, 'message');
  await channel.consume(queue, (message) => consumer.emit('message', message), options);
  return async () => (await messages.next()).value[0];
}

flow('confirmed messages are consumed in order', async (sender, receiver) => {
  const bodies = Array.from({ length: 500 }, (_, n) => `task ${n}`);
  await sender.assertQueue('tasks');
  for (const body of bodies) sender.sendToQueue('tasks', Buffer.from(body), { persistent: true });
  await sender.waitForConfirms();
  assert.equal((await receiver.checkQueue('tasks')).messageCount, bodies.length);
  await receiver.prefetch(10);
  const next = await consume(receiver, 'tasks');
  for (const body of bodies) {
    const message = await next();
    assert.equal(message.content.toString(), body);
    receiver.ack(message);
  }
});

flow('a topic exchange routes, and numbers of every width arrive whole', async (sender, receiver) => {
  const headers = { byte: -5, short: 300, int: 70_000, long: 2 ** 40, double: 1.5, nested: { list: [1, 'two', true] } };
  await receiver.assertExchange('trade', 'topic', { durable: false });
  const { queue } = await receiver.assertQueue('', { exclusive: true });
  await receiver.bindQueue(queue, 'trade', 'order.*');
  const next = await consume(receiver, queue, { noAck: true });
  sender.publish('trade', 'refund.tea', Buffer.from('unwanted'));
  sender.publish('trade', 'order.tea', Buffer.from('wanted'), { headers });
  const message = await next();
  assert.equal(message.fields.routingKey, 'order.tea');
  assert.deepEqual(message.properties.headers, headers);
});

flow('an expired message is dead-lettered', async (sender, receiver) => {
  await sender.assertQueue('expired');
  await sender.assertQueue('waiting', { messageTtl: 50, deadLetterExchange: '', deadLetterRoutingKey: 'expired' });
  sender.sendToQueue('waiting', Buffer.from('stale'));
  const next = await consume(receiver, 'expired', { noAck: true });
  const message = await next();
  assert.equal(message.content.toString(), 'stale');
  assert.equal(message.properties.headers?.['x-first-death-reason'], 'expired');
});

flow('an unroutable message is returned', async (sender) => {
  sender.publish('amq.direct', 'nowhere', Buffer.from('lost'), { mandatory: true });
  const [returned] = await once(sender, 'return');
  assert.equal(returned.fields.replyCode, 312);
  assert.equal(returned.content.toString(), 'lost');
});

flow('deleting a queue cancels its consumer', async (sender, receiver) => {
  await receiver.assertQueue('doomed');
  const next = await consume(receiver, 'doomed');
  await sender.deleteQueue('doomed');
  assert.equal(await next(), null);
});
