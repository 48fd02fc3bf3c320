// The runs of story.py, with the Vercel AI SDK.
import { DBOS } from '@dbos-inc/dbos-sdk';
import { durableCalls } from '@dbos-inc/vercel-ai';
import { generateText, jsonSchema, simulateReadableStream, stepCountIs, streamText, tool, wrapLanguageModel } from 'ai';
import { MockLanguageModelV4 } from 'ai/test';

Error.stackTraceLimit = 0; // frames would name this machine's folders

const SCRIPTS = {
  'Where is my order?': [
    ['Let me look that up.', 812, 40, ['find_order', { customer: 'c-17' }], ['today', {}], ['find_order', { customer: 'c-18' }]],
    ['', 900, 12, ['track', { order: 'A-1', api_key: 'hunter2' }]],
    ['Order A-1 has shipped, but the carrier is down.', 950, 25],
  ],
  Hello: [['Hello! How can I help?', 10, 5]],
  'Do you ship to Oslo?': [['Yes.', 20, 1]],
  'And to Bergen?': [['Yes.', 30, 1]],
  'Ask an expert': [['', 50, 5, ['expert', { question: 'Do you ship to Oslo?' }]], ['The expert says yes.', 60, 6]],
  'Are you there?': [],
};
const CHAT = ['Hello', 'Do you ship to Oslo?', 'And to Bergen?'];

class CarrierDown extends Error {
  name = 'CarrierDown';
}

const usage = (used, made) => ({ inputTokens: { total: used }, outputTokens: { total: made } });

async function doGenerate({ prompt }) {
  const at = prompt.findLastIndex((message) => message.role === 'user');
  const number = prompt.slice(at).filter((message) => message.role === 'assistant').length;
  const line = SCRIPTS[prompt[at].content[0].text][number];
  if (!line) throw new Error('the model is overloaded');
  const [text, used, made, ...calls] = line;
  const content = calls.map(([toolName, input], place) => (
    { type: 'tool-call', toolCallId: `call_${number}_${place}`, toolName, input: JSON.stringify(input) }));
  if (text) content.unshift({ type: 'text', text });
  return { content, finishReason: { unified: calls.length ? 'tool-calls' : 'stop' }, usage: usage(used, made), warnings: [] };
}

async function doStream() {
  const deltas = ['Hello! ', 'How can ', 'I help?'].map((delta) => ({ type: 'text-delta', id: 't', delta }));
  const finish = { type: 'finish', finishReason: { unified: 'stop' }, usage: usage(10, 5) };
  return { stream: simulateReadableStream({ chunks: [{ type: 'text-start', id: 't' }, ...deltas, { type: 'text-end', id: 't' }, finish] }) };
}

const model = wrapLanguageModel({
  model: new MockLanguageModelV4({ provider: 'mock', modelId: 'fake', doGenerate, doStream }),
  middleware: durableCalls({ retriesAllowed: false }),
});
const toolOf = (execute) => tool({ inputSchema: jsonSchema({ type: 'object' }), execute });
const stepOf = (name, work) => toolOf((input) => DBOS.runStep(async () => work(input), { name }));
const tools = {
  find_order: stepOf('find_order', ({ customer }) => ({ id: { 'c-17': 'A-1', 'c-18': 'B-2' }[customer] })),
  track: stepOf('track', () => { throw new CarrierDown('502'); }),
  today: toolOf(() => 'Tuesday'),
  expert: toolOf(({ question }) => support(question)),
};

async function ask(prompt, history = []) {
  const messages = [...history, { role: 'user', content: prompt }];
  const result = await generateText({ model, messages, tools, stopWhen: stepCountIs(10), maxRetries: 0 });
  return [result.text, [...messages, ...result.responseMessages]];
}

const workflow = (name, body) => DBOS.registerWorkflow(body, { name });
const support = workflow('support', async (prompt) => (await ask(prompt))[0]);
const turn = workflow('turn', ask);
const stream = workflow('stream', async (prompt) => await streamText({ model, prompt }).text);
const chat = workflow('chat', async () => {
  let history = [];
  for (const _ of CHAT) [, history] = await turn(await DBOS.recv('user'), history);
  return history;
});
const start = (body, name, ...input) => DBOS.startWorkflow(body, { workflowID: `vercel-${name}` })(...input);

DBOS.setConfig({ name: 'agents', systemDatabaseUrl: process.argv[2], applicationVersion: 'v1', runAdminServer: false, enableOTLP: false });
await DBOS.launch();
await (await start(support, 'order', 'Where is my order?')).getResult();
await (await start(support, 'expert', 'Ask an expert')).getResult();
await (await start(support, 'down', 'Are you there?')).getResult().catch(() => {});
await (await start(stream, 'stream', 'Hello')).getResult();
const chatting = await start(chat, 'chat');
for (const prompt of CHAT) await DBOS.send('vercel-chat', prompt, 'user');
await chatting.getResult();
const last = (await DBOS.listWorkflowSteps('vercel-order')).at(-1).functionID;
await (await DBOS.forkWorkflow('vercel-order', last, { newWorkflowID: 'vercel-fork' })).getResult();
await DBOS.shutdown();
