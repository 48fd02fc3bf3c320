// Writes superjson.json, with superjson 1.13 installed: node superjson.cjs > superjson.json
const superjson = require("superjson").default;

class Money {
  constructor(cents, at) {
    Object.assign(this, { cents, at });
  }
}
superjson.registerClass(Money);

const day = () => new Date("2026-01-02T00:00:00Z");
const loop = { name: "loop", inner: {} };
loop.self = loop;
loop.inner.again = loop.inner;
const shared = { at: day() };
const values = {
  "top date": day(),
  "dotted keys": { "a.b": { "c\\d": day() }, "": 1n },
  "nested collections": new Map([[day(), new Set([1n, undefined])], ["k", new Map([["n", -Infinity]])]]),
  class: [new Money(5n, day())],
  "typed array": new Int16Array([1, -2]),
  texts: { pattern: /a+/gi, url: new URL("https://example.com/a"), zero: -0 },
  error: { failure: new RangeError("too far") },
  cycles: loop,
  shared: [shared, shared],
};
const written = Object.entries(values).map(([name, value]) => [
  name,
  JSON.stringify({ ...superjson.serialize(value), __dbos_serializer: "superjson" }),
]);
console.log(JSON.stringify(Object.fromEntries(written), null, 1));
