// The workflows that docs/testing.md lists. ../python/workflows.py has the same ones.
const { setTimeout: pause } = require('node:timers/promises');
const { DBOS } = require('@dbos-inc/dbos-sdk');
const world = require('./world');

const DAY = 86400;
const RETRIES = { name: 'charge_with_retries', retriesAllowed: true, maxAttempts: 3, intervalSeconds: 0.01 };
const workflows = {};

function step(name, key, options = {}) {
  return DBOS.runStep(() => world.perform(name, key), { name, ...options });
}

// The middle one ends last, so that the three overlap however busy the machine is.
function overlapping(name, key) {
  return DBOS.runStep(() => pause(name === 'label' ? 400 : 0).then(() => world.perform(name, key)), { name });
}

function startChild(key, number, options) {
  const childKey = `${key}.${number}`;
  const [name, args] =
    options.depth > 1
      ? ['parent', [childKey, { ...options, depth: options.depth - 1 }]]
      : [options.child ?? 'checkout', options.args ?? [childKey]];
  const params = { workflowID: `${DBOS.workflowID}.${number}`, queueName: options.queue };
  return DBOS.startWorkflow(workflows[name], params)(...args);
}

async function childResult(child, options) {
  try {
    return await child.getResult({ pollingIntervalMs: 100 });
  } catch (error) {
    if (!options.catch) throw error;
    return 'failed';
  }
}

const definitions = {
  async checkout(order, options = {}) {
    await step('reserve', order);
    if (options.gift) await step('gift_wrap', order);
    await step('charge', order, options.retries ? RETRIES : {});
    await step('ship', order);
    return { order, shipped: true };
  },

  async body_error(key) {
    await step('reserve', key);
    throw new TypeError(`invalid order ${key}`);
  },

  async tolerant(key, options = {}) {
    await step('lookup', key).catch(() => DBOS.logger.debug('Going on without a coupon'));
    await step('charge', key);
    if (options.raise) throw new TypeError(`invalid order ${key}`);
    return key;
  },

  async forgiving(key) {
    return step('charge', key).catch(() => 'unpaid');
  },

  async listening(key) {
    const answer = DBOS.recv('answer', 30 * DAY);
    await pause(200);
    for (const name of ['pack', 'label', 'invoice']) await step(name, key);
    return answer;
  },

  async refunding(key) {
    await step('charge', key);
    try {
      await step('ship', key);
    } catch (error) {
      await step('refund', key);
      throw error;
    }
    return key;
  },

  async parallel(key) {
    const outcomes = await Promise.allSettled(['pack', 'label', 'invoice'].map((name) => overlapping(name, key)));
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    if (failure) throw failure.reason;
    return key;
  },

  async parent(key, options = {}) {
    const waiting = [];
    const results = [];
    for (let number = 1; number <= (options.children ?? 2); number++) {
      const child = await startChild(key, number, options);
      if (options.sequential) results.push(await childResult(child, options));
      else waiting.push(child);
    }
    for (const child of waiting) results.push(await childResult(child, options));
    await step('report', key);
    return results;
  },

  async caller(key) {
    const order = await workflows.checkout.call(undefined, `${key}.1`);
    await step('report', key);
    return order;
  },

  async sleeper(seconds = DAY) {
    await DBOS.sleepSeconds(seconds);
    return 'awake';
  },

  async receiver(topic, timeout = DAY, count = 1) {
    const messages = [];
    while (messages.length < count) messages.push(await DBOS.recv(topic ?? undefined, timeout));
    return count === 1 ? messages[0] : messages;
  },

  async event_waiter(target, key, timeout = DAY) {
    return DBOS.getEvent(target, key, timeout);
  },

  async publisher(key) {
    await DBOS.setEvent('status', 'started');
    await DBOS.writeStream('progress', { percent: 50 });
    await step('charge', key);
    await DBOS.setEvent('status', 'done');
    await DBOS.setEvent('receipt', { key, total: 42 });
    await DBOS.writeStream('progress', { percent: 100 });
    await DBOS.closeStream('progress');
    await DBOS.writeStream('log', 'still open');
    return key;
  },

  async sender(destination, message, topic) {
    await DBOS.send(destination, message, topic ?? undefined);
    return 'sent';
  },

  async blocker(key) {
    await step('reserve', key);
    await step('block', key);
    return key;
  },

  async echo(...args) {
    return args;
  },

  async tick(scheduledTime, context) {
    const isDate = scheduledTime instanceof Date;
    const time = isDate ? scheduledTime.toISOString() : scheduledTime;
    await step('report', time);
    return { is_date: isDate, time_type: scheduledTime.constructor.name, time, context };
  },

  async book(stay, deposit, note) {
    const approve = () => world.perform('approve', stay.guest).then(() => new Map([['by', 'Ann'], ['amount', 3]]));
    const approval = await DBOS.runStep(approve, { name: 'approve' });
    await step('charge', stay.guest);
    const year = stay.arrival.getUTCFullYear();
    return [stay.guest, year, stay.rooms.get('single'), deposit - 11n, approval.get('by'), note].join(' ');
  },

  async booking(guest) {
    const stay = { guest, arrival: new Date('2031-01-02'), rooms: new Map([['single', 1]]) };
    const child = await DBOS.startWorkflow(workflows.book, { workflowID: `${DBOS.workflowID}.1` })(stay, 9n, 'quiet');
    return childResult(child, {});
  },

  async portable(key) {
    await step('charge', key);
    return { key, total: 42 };
  },
};

for (const [name, definition] of Object.entries(definitions)) {
  workflows[name] = DBOS.registerWorkflow(definition, { name, ...(name === 'portable' && { serialization: 'portable' }) });
}

module.exports = workflows;
