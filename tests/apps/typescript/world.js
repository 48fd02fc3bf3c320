// The world outside the application: services that can be down, and a record of what was done to them.
const { randomUUID } = require('node:crypto');
const fs = require('node:fs');
const { setTimeout: pause } = require('node:timers/promises');

const world = { folder: null, perform };

class GatewayDown extends Error {
  name = 'GatewayDown';
}

function readSwitch(name) {
  const path = `${world.folder}/switches.json`;
  return fs.existsSync(path) ? JSON.parse(fs.readFileSync(path, 'utf8'))[name] : [];
}

function note(kind, step, key) {
  fs.appendFileSync(`${world.folder}/effects.jsonl`, JSON.stringify([kind, step, key]) + '\n');
}

async function perform(step, key) {
  const covers = (only) => only === null || only === key;
  note('attempt', step, key);
  if (step === 'lookup') throw new RangeError(`no coupon for ${key}`);
  if (readSwitch('outages').some(([name, only]) => name === step && covers(only))) {
    throw new GatewayDown(`503 from ${step} service for ${key} (request ${randomUUID()})`);
  }
  while (step === 'block' && !readSwitch('released').some(covers)) await pause(50);
  note('effect', step, key);
  return { step, key };
}

module.exports = world;
