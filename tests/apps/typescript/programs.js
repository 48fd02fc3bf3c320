// Interprets the programs of tests/actions/programs/generator.py, which defines each operation.
const { setTimeout: pause } = require('node:timers/promises');
const { DBOS } = require('@dbos-inc/dbos-sdk');
const world = require('./world');

const POLL = { pollingIntervalMs: 200 };

function step(name, key, milliseconds = 0) {
  const perform = async () => {
    await pause(milliseconds);
    return (await world.perform(name, key)).key;
  };
  return DBOS.runStep(perform, { name });
}

async function run(body) {
  const words = [];
  for (const op of body) words.push(...((await operations[op.op](op)) ?? []));
  return words;
}

async function succeeds(handle) {
  for (;;) {
    const { status } = await handle.getStatus();
    if (!['PENDING', 'ENQUEUED'].includes(status)) return status === 'SUCCESS';
    await DBOS.sleep(500);
  }
}

const operations = {
  step: async ({ name, key }) => [await step(name, key)],

  async parallel({ steps }) {
    const outcomes = await Promise.allSettled(steps.map(({ name, key }) => step(name, key, 50)));
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    if (failure) throw failure.reason;
    return outcomes.map((outcome) => outcome.value);
  },

  async attempts(op) {
    for (let left = 2; left > 0; left--) {
      try {
        return await operations.step(op);
      } catch {
        await operations.sleep({ ms: 10 });
      }
    }
    return operations.step(op);
  },

  tolerate: async ({ key }) => [await step('lookup', key).catch(() => 'missing')],

  wrap: ({ body }) =>
    run(body).catch((cause) => {
      throw new Error('the order could not be handled', { cause });
    }),

  saga: ({ body, key }) =>
    run(body).catch(async (error) => {
      await step('refund', key);
      throw error;
    }),

  sleep: ({ ms }) => DBOS.sleep(ms),

  send: ({ key }) => DBOS.send(DBOS.workflowID, key, key),

  recv: async ({ key }) => [await DBOS.recv(key, 20)],

  async publish({ key }) {
    await DBOS.setEvent(key, key);
    await DBOS.writeStream('log', key);
  },

  async children({ programs, queued, peek, between, wait, key }) {
    const handles = [];
    for (const body of programs) {
      const params = queued ? { queueName: 'programs' } : {};
      handles.push(await DBOS.startWorkflow(program, params)(JSON.stringify(body)));
    }
    if (peek) handles[0] = DBOS.retrieveWorkflow((await handles[0].getStatus()).workflowID);
    const words = await run(between);
    if (wait === 'first') {
      const winner = await DBOS.waitFirst(handles, POLL);
      await step('report', key);
      await winner.getResult(POLL);
    }
    for (const handle of wait === 'poll' ? handles : []) {
      if (!(await succeeds(handle))) throw new Error('a child did not succeed');
    }
    for (const handle of handles) words.push(...(await handle.getResult(POLL)));
    return words;
  },
};

const program = DBOS.registerWorkflow((text) => run(JSON.parse(text)), { name: 'program' });

module.exports = program;
