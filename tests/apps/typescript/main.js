// The test application for the TypeScript SDK: one JSON command a line on stdin.
// It is plain JavaScript, so that it runs on every release without a compiler.
const readline = require('node:readline');
const { setTimeout: pause } = require('node:timers/promises');

const answer = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);

const { DBOS, DBOSClient, WorkflowQueue } = require('@dbos-inc/dbos-sdk');
const workflows = require('./workflows');
const world = require('./world');
workflows.program = require('./programs');

const POLL_MS = 100;

const given = (options) => Object.fromEntries(Object.entries(options).filter(([, value]) => value != null));
const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

function call({ method, args, kwargs }, target = DBOS) {
  const options = Object.keys(kwargs).length ? [kwargs] : [];
  return target[camelCase(method)](...args.map((value) => value ?? undefined), ...options);
}

const commands = {
  async launch({ url, schema, folder, name, version, executor_id, custom_serializer }) {
    if (custom_serializer) throw new Error('Only the Python application has a custom serializer');
    world.folder = folder;
    DBOS.setConfig(
      given({
        name,
        systemDatabaseUrl: url,
        systemDatabaseSchemaName: schema,
        applicationVersion: version,
        executorID: executor_id,
        runAdminServer: false,
        logLevel: 'warn',
        schedulerPollingIntervalMs: POLL_MS,
      }),
    );
    await DBOS.launch();
    return DBOS.applicationVersion;
  },

  start({ workflow, args, id, queue, timeout, attributes, user, priority, partition_key, delay, dedup }) {
    const queueing = { priority, queuePartitionKey: partition_key, delaySeconds: delay, deduplicationID: dedup };
    const params = given({
      workflowID: id,
      queueName: queue,
      timeoutMS: timeout && timeout * 1000,
      workflowAttributes: attributes,
      enqueueOptions: queue && given(queueing),
    });
    const begin = () => DBOS.startWorkflow(workflows[workflow], params)(...args);
    return user ? DBOS.withAuthedContext(user, ['customer'], begin) : begin();
  },

  async register_queue({ name, rate_limit, ...limits }) {
    const options = given({
      minPollingIntervalMs: POLL_MS,
      rateLimit: rate_limit && { limitPerPeriod: rate_limit[0], periodSec: rate_limit[1] },
      ...Object.fromEntries(Object.entries(limits).map(([key, value]) => [camelCase(key), value])),
    });
    if (DBOS.registerQueue) await DBOS.registerQueue(name, options);
    else new WorkflowQueue(name, options);
  },

  create_schedule({ name, cron, context, workflow, timezone, automatic_backfill, queue }) {
    return DBOS.createSchedule({
      scheduleName: name,
      workflowFn: workflows[workflow],
      schedule: cron,
      context,
      options: given({ cronTimezone: timezone, automaticBackfill: automatic_backfill, queueName: queue }),
    });
  },

  result: ({ id }) => DBOS.retrieveWorkflow(id).getResult(),

  call,

  async client({ url, schema, application, ...request }) {
    const client = await DBOSClient.create(
      given({ systemDatabaseUrl: url, systemDatabaseSchemaName: schema, applicationName: application }),
    );
    try {
      return await call(request, client);
    } finally {
      await client.destroy();
    }
  },

  // The SDK waits for running workflows, and some of ours wait for a day.
  shutdown: () => Promise.race([DBOS.shutdown(), pause(1000)]),
};

const decode = (_, value) => (value?.$date ? new Date(value.$date) : value);

function encode(_, value) {
  if (typeof value?.getResult === 'function') return value.workflowID;
  if (typeof value?.setWorkerConcurrency === 'function') return value.name;
  return value;
}

async function serve() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const request = JSON.parse(line, decode);
    try {
      answer(JSON.stringify({ result: await commands[request.command](request.arguments) }, encode) + '\n');
    } catch (error) {
      answer(JSON.stringify({ error: `${error.name}: ${error.message}` }) + '\n');
    }
  }
}

// A workflow that fails while nobody awaits it is recorded by the SDK, and must not end the process.
process.on('unhandledRejection', (error) => console.error(error));
process.stdin.on('end', () => process.exit(0));
serve();
