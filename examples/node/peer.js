// A peer of the Go service in main.go, with nothing but amqplib.
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { promisify } from 'node:util';
import amqp from 'amqplib';

if (!process.env.NIJN_URL) {
  console.error('Set NIJN_URL to the broker of the Go service, such as amqp://guest:guest@localhost:5672/');
  process.exit(2);
}

const connection = await amqp.connect(process.env.NIJN_URL);
const channel = await connection.createConfirmChannel();
await channel.assertExchange('nijn', 'topic', { durable: true });
await channel.prefetch(32);

// send resolves once the broker has confirmed the message.
function send(exchange, key, type, value, properties) {
  return promisify(channel.publish).call(channel, exchange, key, Buffer.from(JSON.stringify(value)), {
    type,
    messageId: randomUUID(),
    timestamp: Math.floor(Date.now() / 1000),
    contentType: 'application/json',
    ...properties,
  });
}

function publish(topic, type, event) {
  return send('nijn', topic, type, event, { persistent: true });
}

async function subscribe(queue, topic, handle) {
  await channel.assertQueue(queue, { durable: true });
  await channel.bindQueue(queue, 'nijn', topic);
  await channel.consume(queue, async (message) => {
    await handle(message.properties.type, JSON.parse(message.content));
    channel.ack(message);
  });
}

const replyTo = 'amq.rabbitmq.reply-to';
const replies = new EventEmitter();
await channel.consume(replyTo, (reply) => replies.emit(reply.properties.correlationId, reply), { noAck: true });

async function call(queue, type, command, timeout = 30_000) {
  const correlationId = randomUUID();
  const [[reply]] = await Promise.all([
    once(replies, correlationId, { signal: AbortSignal.timeout(timeout) }),
    send('', queue, type, command, { replyTo, correlationId, expiration: timeout }),
  ]);
  const body = JSON.parse(reply.content);
  if (reply.properties.type === 'nijn.Exception') throw new RemoteError(body);
  return body;
}

class RemoteError extends Error {
  constructor({ type = '', message = type, data, causes = [] }) {
    super(message);
    Object.assign(this, { type, data, causes: causes.map((cause) => new RemoteError(cause)) });
  }

  // find is Go's errors.As: the error with that name may be wrapped.
  find(type) {
    return this.type === type ? this : this.causes.map((cause) => cause.find(type)).find(Boolean);
  }
}

async function serve(queue, handle) {
  await channel.assertQueue(queue, { durable: true });
  await channel.consume(queue, async (request) => {
    const { replyTo, correlationId } = request.properties;
    let type = 'nijn.Reply';
    let body;
    try {
      body = await handle(JSON.parse(request.content));
    } catch (error) {
      type = 'nijn.Exception';
      body = { type: error.type ?? '', message: error.message, data: error.data };
    }
    if (replyTo) await send('', replyTo, type, body ?? null, { correlationId });
    channel.ack(request);
  });
}

await serve('customers', ({ id }) => {
  if (id !== 1) throw new RemoteError({ type: 'customers.NotFound', message: `no customer ${id}` });
  return 'Zoë';
});

const invoices = new EventEmitter();
await subscribe('mailer', 'invoice.*', (type, invoice) => {
  console.log(`event:   ${type} for order ${invoice.order}, to ${invoice.to}`);
  invoices.emit('sent');
});

for (const order of [{ id: 7, customer: 1 }, { id: 8, customer: 2 }]) {
  await Promise.all([once(invoices, 'sent'), publish('order.placed', 'OrderPlaced', order)]);
}

console.log(`command: the tax is ${await call('tax', 'CalculateTax', { zip: '06410' })} cents`);

try {
  await call('tax', 'CalculateTax', { zip: '0' });
} catch (error) {
  const unknown = error instanceof RemoteError && error.find('tax.UnknownZip');
  if (!unknown) throw error;
  console.log(`error:   ${unknown.type} with zip ${unknown.data.zip} (${error.message})`);
}

await channel.close();
await connection.close();
