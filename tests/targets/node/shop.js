// Usage: node --allow-natives-syntax shop.js ADDON HOW
// Dies in the addon, after it has written each thread's stack as V8 has it.
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

const [addon, how] = isMainThread ? process.argv.slice(2) : [];
const submit = isMainThread && require(addon);
const [RETURN, FAULT, DAMAGE_FUNCTION] = [0, 1, 2];
let order = FAULT;
let callback = report;

function report(inner = report) {
  const holder = {};
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (error, sites) => sites;
  Error.captureStackTrace(holder, inner);
  const frames = holder.stack
    .filter((site) => !site.isAsync())
    .map((site) => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
  fs.writeFileSync(`${process.env.ORACLE}${workerData?.name ?? ""}`, JSON.stringify(frames));
}

class Cart {
  price(item) {
    submit(order, callback, deep);
    return item * 2;
  }

  total(item) {
    const sum = item + 1;
    return sum + this.price(item);
  }
}

const cart = new Cart();
const till = {};
till.ring = function (item) {
  return cart.total(item) + 1;
};

function größe𐐷(item) {
  const wide = [item, item + 100000];
  return till.ring(wide[0]) + 1;
}

function deep(depth) {
  if (depth > 0) {
    return deep(depth - 1) + 1;
  }
  return größe𐐷(depth) + 1;
}

function compile(optimise, then = () => {}) {
  const functions = [deep, größe𐐷, till.ring, cart.total, cart.price];
  let warm = false;
  order = RETURN;
  callback = () => warm && (then(), report(callback));
  functions.forEach((each) => %PrepareFunctionForOptimization(each));
  for (let i = 0; i < 50; i++) deep(2);
  optimise(deep);
  deep(2);
  [order, warm] = [FAULT, true];
  deep(2);
}

function clerk() {
  const flags = workerData.flags;
  const wait = () => (report(), Atomics.wait(flags, 1, 0));
  workerData.name === "1" ? wait() : [1].map(wait);
}

const turbofan = (target) => %OptimizeFunctionOnNextCall(target);
const maglev = (target) => eval("%OptimizeMaglevOnNextCall(target)");
const deoptimise = () => %DeoptimizeFunction(deep);

const ways = {
  cold: () => deep(Number(process.env.DEPTH ?? 2)),
  unasked: () => ((callback = () => {}), deep(0)),
  turbofan: () => compile(turbofan),
  maglev: () => compile(maglev),
  "turbofan-deoptimised": () => compile(turbofan, deoptimise),
  "maglev-deoptimised": () => compile(maglev, deoptimise),
  nested: () => submit(RETURN, function calledBack() { [1].forEach((item) => deep(item)); }),
  damage: () => ((order = DAMAGE_FUNCTION), deep(0)),
  async promise() {
    await new Promise((resolve) => setTimeout(resolve));
    new (class Receipt { constructor() { deep(0); } })();
  },
  later() {
    fs.writeSync(1, "waiting\n");
    fs.readSync(0, Buffer.alloc(1));
    deep(0);
  },
  threads() {
    const flags = new Int32Array(new SharedArrayBuffer(8));
    for (const name of ["1", "2"]) new Worker(__filename, { workerData: { name, flags } });
    setInterval(function poll() { if (%AtomicsNumWaitersForTesting(flags, 1) === 2) deep(0); }, 5);
  },
};

module.exports = { deep };
isMainThread ? ways[how]?.() : clerk();
