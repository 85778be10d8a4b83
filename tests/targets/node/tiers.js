// Usage: node --allow-natives-syntax tiers.js. It aborts under each kind of code that V8 has.
let dies = false;

function end() {
  if (dies) process.abort();
}

function inlined() {
  return end();
}

function turbofan() {
  return inlined() + 1;
}

function inlinedToo(callee) {
  return [callee, Math.abs].map((each) => each());
}

function maglev() {
  return inlinedToo(turbofan).length;
}

function baseline() {
  return maglev() + 1;
}

for (const each of [inlined, turbofan, inlinedToo, maglev]) %PrepareFunctionForOptimization(each);
%NeverOptimizeFunction(end);
for (let i = 0; i < 20; i++) baseline();
%OptimizeFunctionOnNextCall(turbofan);
if (process.config.variables.v8_enable_maglev) eval("%OptimizeMaglevOnNextCall(maglev)");
%CompileBaseline(baseline);
baseline();
dies = true;
baseline();
